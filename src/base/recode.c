#include "base/recode.h"

enum { PIECE_SIZE = 1 << 16, SURVEYED_SIZE = 1 << 16, SURVEYED_UNITS = 8, BYTE_ORDER_MARK = 0xfeff };

static bool is_plain(uint32_t code)
{
    return code >= ' ' || code == '\t' || code == '\n' || code == '\r';
}

// Without a byte order mark, it must begin with Latin-1.
static bool is_utf16(struct bytes data, bool swap)
{
    struct cursor cursor = cursor_over(data, swap);
    for (size_t i = 0; i < SURVEYED_UNITS && cursor_left(&cursor); i++) {
        uint16_t unit = read_u16(&cursor);
        if (unit > 0xff || !is_plain(unit))
            return i == 0 && unit == BYTE_ORDER_MARK;
    }
    return data.size > 0;
}

static bool ends_lines_in_cr(struct bytes data)
{
    bool found = false;
    for (size_t i = 0; i < MIN(data.size, SURVEYED_SIZE); i++) {
        if (data.data[i] == '\n' || !is_plain(data.data[i]))
            return false;
        found |= data.data[i] == '\r' && i + 1 < SURVEYED_SIZE;
    }
    return found;
}

bool needs_recoding(struct bytes data)
{
    return is_utf16(data, false) || is_utf16(data, true) || ends_lines_in_cr(data);
}

static uint32_t read_utf16(struct cursor *cursor)
{
    uint32_t code = read_u16(cursor);
    if (code < 0xd800 || code > 0xdfff)
        return code;
    struct cursor after = *cursor;
    uint32_t low = read_u16(&after);
    if (code > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *cursor = after;
    return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
}

static size_t encode_utf8(uint32_t code, uint8_t *bytes)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
    bytes[0] = (uint8_t)(leads[size] | code);
    return size;
}

enum stream_end recode_stream(struct bytes data, bool (*consume)(void *context, struct bytes piece), void *context)
{
    struct cursor cursor = cursor_over(data, is_utf16(data, true));
    size_t unit_size = cursor.swap || is_utf16(data, false) ? 2 : 1;
    while (cursor_left(&cursor) >= unit_size) {
        uint8_t piece[PIECE_SIZE + 4];
        size_t size = 0;
        while (size < PIECE_SIZE && cursor_left(&cursor) >= unit_size) {
            uint32_t code = unit_size == 2 ? read_utf16(&cursor) : read_u8(&cursor);
            if (unit_size == 1)
                piece[size++] = code == '\r' ? '\n' : (uint8_t)code;
            else if (code != BYTE_ORDER_MARK)
                size += encode_utf8(code, piece + size);
        }
        if (!consume(context, (struct bytes){piece, size}))
            return STREAM_STOPPED;
    }
    return STREAM_COMPLETE;
}
