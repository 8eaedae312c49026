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
