// Prints text for people: in columns that fit the terminal's width, and in colour where that is welcome.
#pragma once

#include "base/text.h"

#include <stdio.h>

enum text_style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_GREEN };

enum { WIDEST_WHOLE_NAME = 160 }; // where the width has no limit

// A printer builds a line piece by piece, and then writes it.
struct printer {
    FILE *stream;
    size_t width; // in columns; SIZE_MAX where there is no limit
    bool has_colour;
    text_buffer line;
    size_t used; // of its columns
};

// The width is $COLUMNS, or else the terminal's. Only a terminal gets colour, and not with $NO_COLOR. Closing the
// printer leaves the stream open.
struct printer printer_open(FILE *stream);
void printer_close(struct printer *printer);

// Appends text to the line. Here and below, all texts must be printable.
void printer_add(struct printer *printer, enum text_style style, const char *text);

// These two fill `width` columns and a gap. A name that is too long is shortened; a figure is not.
void printer_add_figure(struct printer *printer, enum text_style style, const char *text, size_t width);
void printer_add_name(struct printer *printer, enum text_style style, const char *name, size_t width);

// Ends the line with a name, which is shortened to what is left. Without a limit, only a very long name is shortened,
// and it keeps its middle.
void printer_end_line(struct printer *printer, enum text_style style, const char *name);

// Writes a paragraph, wrapped between words.
void printer_paragraph(struct printer *printer, const char *format, ...) PRINTF_LIKE(2, 3);

// Returns red for a large share, as perf does, and faint for none.
enum text_style style_of_share(uint64_t part, uint64_t whole);

size_t count_columns(const char *text);

// Returns the size in bytes of the longest prefix that fits in `*columns`, and sets that to the prefix's width.
size_t size_of_columns(const char *text, size_t *columns);

// Returns the size in bytes of the words that fit in `width` columns, and moves `*rest` to the next line's first word.
size_t take_wrapped_line(const char **rest, size_t width);

// Appends the first of these that fits in `width` columns: the name, its short form, or that form without its middle.
void add_fitted(text_buffer *text, const char *name, size_t width);
