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
    text_buffer text = {0};
    add_xml(&text, string);
    fputs(text.items, stream);
    vector_free(&text);
}

void write_json_string(FILE *stream, const char *string)
{
    putc_unlocked('"', stream);
    while (*string) {
        uint32_t code;
        size_t size = decode_utf8(string, &code);
        if (code == '"' || code == '\\')
            fprintf(stream, "\\%c", (char)code);
        else if (code == '<' || code == '>' || code == '&') // too common for printf
            fputs_unlocked(code == '<' ? "\\u003c" : code == '>' ? "\\u003e" : "\\u0026", stream);
        else if (!is_printable(code))
            fprintf(stream, "\\u%04x", code == NOT_UTF8 ? 0xfffd : code);
        else
            for (size_t i = 0; i < size; i++)
                putc_unlocked(string[i], stream);
        string += size;
    }
    putc_unlocked('"', stream);
}
