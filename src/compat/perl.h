// How the FlameGraph scripts see text and numbers, as far as their output shows it.
#pragma once

#include "base/lines.h"
#include "base/text.h"

// What a tool has to say besides its output.
struct remarks {
    VECTOR(char *) warnings;
};

void add_remark(struct remarks *remarks, const char *format, ...) PRINTF_LIKE(2, 3);
void remarks_free(struct remarks *remarks);

static inline bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline struct cursor span_of(const uint8_t *start, const uint8_t *end)
{
    return (struct cursor){.next = start, .end = end};
}

static inline struct cursor span_of_text(const char *text, size_t length)
{
    return cursor_over((struct bytes){(const uint8_t *)text, length}, false);
}

static inline void add_span(text_buffer *text, struct cursor span)
{
    text_append(text, (const char *)span.next, cursor_left(&span));
}

static inline const uint8_t *find_in(struct cursor span, const char *text)
{
    return memmem(span.next, cursor_left(&span), text, strlen(text));
}

// Takes the text up to a separator, and that. Nothing is trimmed, and a last piece that is empty is none.
static inline bool next_piece(struct cursor *text, uint8_t separator, struct cursor *piece)
{
    if (!cursor_left(text))
        return false;
    const uint8_t *end = memchr(text->next, separator, cursor_left(text));
    *piece = span_of(text->next, end ? end : text->end);
    text->next = end ? end + 1 : text->end;
    return true;
}

// Byte by byte.
static inline int compare_spans(struct cursor a, struct cursor b)
{
    int order = memcmp(a.next, b.next, MIN(cursor_left(&a), cursor_left(&b)));
    return order ? order : COMPARE(cursor_left(&a), cursor_left(&b));
}

// Stable, and linear on what is in order already.
void sort_spans(struct cursor *spans, size_t count);

// Digits, with or without a point among them.
long double number_of(struct cursor digits);

// Takes a count, and the one space before it, off the end of a line of folded stacks.
bool take_count(struct cursor *line, long double *count);

// Integers that fit in 64 bits in full, and others to 15 digits.
void add_perl_number(text_buffer *text, long double number);

// As printf's %.Nf, for at most two decimals, but quicker. Returns the number that it wrote.
double add_fixed(text_buffer *text, double number, unsigned decimals);
