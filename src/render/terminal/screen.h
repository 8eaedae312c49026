// Drives the whole terminal through ncurses, which is loaded on demand.
#pragma once

#include "base/error.h"
#include "render/text/printer.h"

// Keys that are not characters.
enum {
    PRESS_END_OF_INPUT = -1,
    PRESS_ESCAPE = 27,
    PRESS_UP = 0x1000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_BACKSPACE,
    PRESS_OTHER, // or the window has changed its size
};

struct screen;

// Fails unless standard output is a terminal, so that this can be known before a long read.
bool screen_check(struct error *error);

// Takes over the terminal until screen_close(), or returns NULL with an error. Keys come from /dev/tty, because
// standard input may have been the profile.
struct screen *screen_open(struct error *error);
void screen_close(struct screen *screen);

// Clears the screen for drawing, and gives its size.
void screen_clear(struct screen *screen, size_t *width, size_t *height);

// Moves to the start of a row. An inverted one is a bar from edge to edge.
void screen_begin_row(struct screen *screen, size_t row, bool inverted);

// Appends text to the current row, and cuts off what does not fit.
void screen_add(struct screen *screen, enum text_style style, const char *text);

// Shows what was drawn and waits for a key. Returns a byte, or one of the keys above. `descriptor` may be -1. If it
// becomes readable first, the result is PRESS_OTHER.
int screen_wait_for_key(struct screen *screen, int descriptor);
