// Splits text into lines, words and numbers. It accepts text as people and programs save it: with a UTF-8 byte order
// mark, CRLF, blank lines and stray spaces.
#pragma once

#include "base/cursor.h"

// Returns a cursor over the text, after its byte order mark if it has one.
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

static inline bool is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

static inline bool is_hex_digit(uint8_t byte)
{
    return is_digit(byte) | ((uint8_t)((byte | 0x20) - 'a') < 6);
}

static inline void trim_end(struct cursor *line)
{
    while (cursor_left(line) && is_blank(line->end[-1]))
        line->end--;
}

static inline bool line_starts_with(struct cursor line, const char *prefix)
{
    return bytes_start_with((struct bytes){line.next, cursor_left(&line)}, prefix);
}

static inline bool line_ends_with(struct cursor line, const char *suffix)
{
    return cursor_left(&line) >= strlen(suffix) && memcmp(line.end - strlen(suffix), suffix, strlen(suffix)) == 0;
}

// Returns the length of the common prefix of two texts.
static inline size_t shared_length(struct cursor a, struct cursor b)
{
    enum { STEP = 16 };
    size_t length = 0, most = MIN(cursor_left(&a), cursor_left(&b));
    while (length + STEP <= most && memcmp(a.next + length, b.next + length, STEP) == 0)
        length += STEP;
    while (length < most && a.next[length] == b.next[length])
        length++;
    return length;
}

// Takes blanks and a word off the start. The word is empty at the line's end.
static inline struct cursor take_word(struct cursor *line)
{
    skip_blanks(line);
    const uint8_t *start = line->next;
    while (cursor_left(line) && !is_blank(*line->next))
        line->next++;
    return (struct cursor){.next = start, .end = line->next};
}

// Takes a word and the blanks before it off the end of a trimmed line.
static inline struct cursor take_last_word(struct cursor *line)
{
    const uint8_t *end = line->end;
    while (cursor_left(line) && !is_blank(line->end[-1]))
        line->end--;
    struct cursor word = {.next = line->end, .end = end};
    trim_end(line);
    return word;
}

// Fails unless the whole word is a number that fits.
static inline bool parse_decimal(struct cursor word, uint64_t *number)
{
    uint64_t value = 0;
    for (const uint8_t *next = word.next; next < word.end; next++)
        if (!is_digit(*next) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *next - '0', &value))
            return false;
    *number = value;
    return cursor_left(&word) > 0;
}

// Takes the text up to the next separator, and skips that. Nothing is trimmed. Returns false once no text is left.
static inline bool next_piece(struct cursor *text, uint8_t separator, struct cursor *piece)
{
    if (!cursor_left(text))
        return false;
    const uint8_t *end = memchr(text->next, separator, cursor_left(text));
    *piece = (struct cursor){.next = text->next, .end = end ? end : text->end};
    text->next = end ? end + 1 : text->end;
    return true;
}

// Gives the next line that is not blank, trimmed at both ends.
static inline bool next_line(struct cursor *text, struct cursor *line)
{
    while (next_piece(text, '\n', line)) {
        trim_end(line);
        skip_blanks(line);
        if (cursor_left(line))
            return true;
    }
    return false;
}

// Shifts eight lower-case hexadecimal digits into `value` at once, which speeds up large symbol tables. Fails on other
// text.
static inline bool parse_hex_digits(const uint8_t *text, uint64_t *value)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    bytes = HOST_IS_BIG_ENDIAN ? bytes : __builtin_bswap64(bytes);
    uint64_t letters = bytes >> 6 & ones, digits = ((bytes & 15 * ones) + 9 * letters) & 15 * ones;
    // They were digits if writing them out gives the same text.
    uint64_t above_nine = (digits + 6 * ones) >> 4 & ones;
    if (digits + '0' * ones + ('a' - '0' - 10) * above_nine != bytes)
        return false;
    digits = (digits | digits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits | digits >> 8) & UINT64_C(0x0000ffff0000ffff);
    *value = *value << 32 | (uint32_t)(digits | digits >> 16);
    return true;
}

// Reads a hexadecimal number, with or without 0x, and the blanks that must follow it. Anything else fails the cursor.
static inline uint64_t read_hex_field(struct cursor *line)
{
    if (cursor_left(line) > 2 && line->next[0] == '0' && (line->next[1] | 0x20) == 'x')
        line->next += 2;
    uint64_t value = 0;
    const uint8_t *start = line->next, *next = start;
    while (line->end - next >= 8 && parse_hex_digits(next, &value))
        next += 8;
    for (; next < line->end && is_hex_digit(*next); next++)
        value = value << 4 | ((*next & 15U) + 9U * (*next >> 6));
    line->next = next;
    if (next == start || next - start > 16 || next == line->end || !is_blank(*next))
        cursor_fail(line);
    skip_blanks(line);
    return value;
}
