// Text for people: as wide as the terminal that it goes to, and in colour where that is welcome.
#pragma once

#include "base/text.h"

#include <stdio.h>

enum ink { INK_PLAIN, INK_BOLD, INK_FAINT, INK_RED, INK_GREEN };

// A line is built piece by piece, and then written.
struct page {
    FILE *stream;
    size_t width; // in columns; SIZE_MAX where there is no limit
    bool has_colour;
    text_buffer line;
    size_t used; // of its columns
};

// The width is $COLUMNS, or else the terminal's. Only a terminal gets colour, and not with $NO_COLOR.
struct page page_open(FILE *stream);
void page_close(struct page *page);

// All texts must be printable.
void page_add(struct page *page, enum ink ink, const char *text);

// These two fill `width` columns and a gap. A name that is too long is shortened; a figure is not.
void page_add_figure(struct page *page, enum ink ink, const char *text, size_t width);
void page_add_name(struct page *page, enum ink ink, const char *name, size_t width);

// Ends the line with a name, which is shortened to what is left.
void page_end_line(struct page *page, enum ink ink, const char *name);

// Wraps it between words.
void page_paragraph(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);

// Red for a large share, as perf has it.
enum ink ink_of_share(uint64_t part, uint64_t whole);

size_t count_columns(const char *text);

// The size of the longest start that has at most `*columns`, which is set to what it has.
size_t size_of_columns(const char *text, size_t *columns);

// Appends the first that fits of: the name, its short form, and that without its middle.
void add_fitted(text_buffer *text, const char *name, size_t width);
