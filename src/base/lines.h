// Reading text files as people and programs save them: with a BOM, CRLF, blank lines and stray spaces.
#pragma once

#include "base/cursor.h"

static inline struct cursor lines_of(struct bytes text)
{
    return cursor_at(text, bytes_start_with(text, "\xef\xbb\xbf") ? 3 : 0, false);
}

static inline bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline void skip_blanks(struct cursor *line)
{
    while (cursor_left(line) && is_blank(*line->next))
        line->next++;
}

// Gives the next line that is not blank, trimmed at both ends.
static inline bool next_line(struct cursor *text, struct cursor *line)
{
    while (cursor_left(text)) {
        const uint8_t *newline = memchr(text->next, '\n', cursor_left(text));
        *line = (struct cursor){.next = text->next, .end = newline ? newline : text->end};
        text->next = newline ? newline + 1 : text->end;
        while (cursor_left(line) && is_blank(line->end[-1]))
            line->end--;
        skip_blanks(line);
        if (cursor_left(line))
            return true;
    }
    return false;
}

// A hexadecimal number, with or without 0x, and the blanks that must follow it.
static inline uint64_t read_hex_field(struct cursor *line)
{
    if (cursor_left(line) > 2 && line->next[0] == '0' && (line->next[1] | 0x20) == 'x')
        line->next += 2;
    uint64_t value = 0;
    const uint8_t *start = line->next, *next = start;
    for (; next < line->end && ((uint8_t)(*next - '0') < 10) | ((uint8_t)((*next | 0x20) - 'a') < 6); next++)
        value = value << 4 | ((*next & 15U) + 9U * (*next >> 6));
    line->next = next;
    if (next == start || next - start > 16 || next == line->end || !is_blank(*next))
        cursor_fail(line);
    skip_blanks(line);
    return value;
}
