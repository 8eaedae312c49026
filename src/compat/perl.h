// Treats text and numbers as the FlameGraph scripts do in Perl, as far as their output shows it.
#pragma once

#include "base/lines.h"
#include "base/text.h"

// The warnings that a script prints besides its output. A zeroed list is empty.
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

// Compares two texts byte by byte.
static inline int compare_spans(struct cursor a, struct cursor b)
{
    int order = memcmp(a.next, b.next, MIN(cursor_left(&a), cursor_left(&b)));
    return order ? order : COMPARE(cursor_left(&a), cursor_left(&b));
}

// Sorts texts stably, in linear time if they are in order already.
void sort_spans(struct cursor *spans, size_t count);

// Parses digits, with or without a decimal point.
long double number_of(struct cursor digits);

// Takes a count, and the one space before it, off the end of a line of folded stacks.
bool take_count(struct cursor *line, long double *count);

// Appends a number as Perl prints it: in full if it is an integer that fits in 64 bits, else to 15 digits.
void add_perl_number(text_buffer *text, long double number);

// As printf's %.Nf, for at most two decimals, but quicker. Returns the number that it wrote.
double add_fixed(text_buffer *text, double number, unsigned decimals);
