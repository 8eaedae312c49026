#include "export/escape.h"

#include "base/text.h"

void write_xml(FILE *stream, const char *string)
{
    for (;; string++) {
        size_t length = strcspn(string, "&<>\"");
        fwrite_unlocked(string, 1, length, stream);
        string += length;
        if (!*string)
            return;
        fputs_unlocked(*string == '&' ? "&amp;" : *string == '<' ? "&lt;" : *string == '>' ? "&gt;" : "&quot;", stream);
    }
}

void write_json_string(FILE *stream, const char *string)
{
    putc_unlocked('"', stream);
    while (*string) {
        uint32_t code;
        size_t size = decode_utf8(string, &code);
        if (code == '"' || code == '\\')
            fprintf(stream, "\\%c", (char)code);
        else if (!is_printable(code) || code == '<' || code == '>' || code == '&')
            fprintf(stream, "\\u%04x", code == NOT_UTF8 ? 0xfffd : code);
        else
            fwrite_unlocked(string, 1, size, stream);
        string += size;
    }
    putc_unlocked('"', stream);
}
