#include "render/escape.h"

void add_xml(text_buffer *text, const char *string)
{
    for (;; string++) {
        size_t length = strcspn(string, "&<>\"");
        text_append(text, string, length);
        string += length;
        if (!*string)
            return;
        text_add(text, *string == '&' ? "&amp;" : *string == '<' ? "&lt;" : *string == '>' ? "&gt;" : "&quot;");
    }
}

void write_xml(FILE *stream, const char *string)
{
    AUTO_FREE text_buffer text = {0};
    add_xml(&text, string);
    fputs(text.items, stream);
}

void write_printable(FILE *stream, const char *before, const char *string, const char *after)
{
    AUTO_FREE text_buffer text = {0};
    text_add_printable(&text, string);
    fprintf(stream, "%s%s%s", before, text.items, after);
}

void write_markdown_code(FILE *stream, const char *string)
{
    // A code span is safe from links, mentions and markup, but ends at a backtick, and its cell ends at a bar.
    size_t longest = 0;
    for (const char *run = string; (run = strchr(run, '`')); run += strspn(run, "`"))
        longest = MAX(longest, strspn(run, "`"));
    for (size_t i = 0; i <= longest; i++)
        fputc('`', stream);
    fputs(longest ? " " : "", stream);
    for (const char *next = string; *next; next++) {
        if (*next == '|')
            fputs(next > string && next[-1] == '\\' ? " \\" : "\\", stream); // Two backslashes could cancel.
        fputc(*next, stream);
    }
    fputs(longest ? " " : "", stream);
    for (size_t i = 0; i <= longest; i++)
        fputc('`', stream);
}
