#include "base/recode.h"

#include <errno.h>
#include <iconv.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

enum { PIECE_SIZE = 1 << 16, SURVEYED_SIZE = 1 << 16, UNIT_SIZE = 2 };

static bool has_utf16_mark(struct bytes data)
{
    return bytes_start_with(data, "\xff\xfe") || bytes_start_with(data, "\xfe\xff");
}

// Binary formats have a zero byte near their start. The survey's last byte may be the first half of a CRLF.
bool needs_recoding(struct bytes data)
{
    size_t size = MIN(data.size, SURVEYED_SIZE);
    return has_utf16_mark(data) || (size && !memchr(data.data, '\n', size) && !memchr(data.data, 0, size) &&
                                    memchr(data.data, '\r', MIN(size, SURVEYED_SIZE - 1)));
}

// glibc loads its converter for UTF-16 as a module, which a static program must not do and a bare container may lack.
// The one for UCS-2 is built in, and serves unless the text has characters above U+FFFF.
static iconv_t open_converter(struct bytes data, bool *is_ucs2)
{
    bool big_endian = data.data[0] == 0xfe;
    iconv_t converter;
#ifndef PERFLAME_STATIC
    if ((intptr_t)(converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE")) != -1)
        return converter;
#endif
    *is_ucs2 = true;
    if ((intptr_t)(converter = iconv_open("UTF-8", big_endian ? "UCS-2BE" : "UCS-2LE")) == -1)
        out_of_memory();
    return converter;
}

const char *recode_problem(struct bytes data)
{
    enum { SHORTEST_TEXT = 4, TELLING_SIZE = 16, HIGH_SURROGATE = 0xd8 };
    bool is_ucs2 = false, alternates = data.size >= SHORTEST_TEXT;
    if (has_utf16_mark(data))
        iconv_close(open_converter(data, &is_ucs2));
    for (size_t i = is_ucs2 && data.data[0] == 0xff; is_ucs2 && i < data.size; i += UNIT_SIZE)
        if ((data.data[i] & 0xfc) == HIGH_SURROGATE)
            return "it has characters that need the C library's UTF-16 module, which cannot be loaded. Save it as "
                   "UTF-8";
    for (size_t i = 1; i < MIN(data.size, TELLING_SIZE); i++)
        alternates &= !data.data[i] != !data.data[i - 1];
    return alternates ? "it looks like UTF-16 without a byte order mark. Save it as UTF-8" : NULL;
}

enum stream_end recode_stream(struct bytes data, bool (*consume)(void *context, struct bytes piece), void *context)
{
    bool is_utf16 = has_utf16_mark(data), goes_on = true;
    iconv_t converter = is_utf16 ? open_converter(data, &(bool){false}) : NULL;
    size_t mark_size = is_utf16 ? UNIT_SIZE : 0, left = data.size - mark_size;
    for (char *next = (char *)data.data + mark_size; goes_on && left >= MAX(mark_size, 1);) {
        char piece[PIECE_SIZE + sizeof REPLACEMENT_CHARACTER], *end = piece;
        if (!is_utf16) {
            for (; left && end < piece + PIECE_SIZE; left--, next++)
                *end++ = (char)(*next == '\r' ? '\n' : *next);
        } else if (iconv(converter, &next, &left, &end, &(size_t){PIECE_SIZE}) == SIZE_MAX && errno != E2BIG &&
                   left >= UNIT_SIZE) {
            end = stpcpy(end, REPLACEMENT_CHARACTER);
            next += UNIT_SIZE, left -= UNIT_SIZE;
        }
        goes_on = consume(context, (struct bytes){(const uint8_t *)piece, (size_t)(end - piece)});
    }
    if (is_utf16)
        iconv_close(converter);
    return goes_on ? STREAM_COMPLETE : STREAM_STOPPED;
}
