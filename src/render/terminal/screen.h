// The whole terminal, through ncurses, which is loaded on demand.
#pragma once

#include "base/error.h"
#include "render/text/page.h"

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

// Keys come from /dev/tty, for standard input may have been the profile. NULL on failure.
struct screen *screen_open(struct error *error);
void screen_close(struct screen *screen);

// Begins a picture, and gives its size.
void screen_clear(struct screen *screen, size_t *width, size_t *height);

// Moves to the start of a row. An inverted one is a bar from edge to edge.
void screen_begin_row(struct screen *screen, size_t row, bool inverted);

// What does not fit into the row is cut off.
void screen_add(struct screen *screen, enum ink ink, const char *text);

// Shows the picture and waits. Gives a byte, or one of the keys above.
int screen_wait_for_key(struct screen *screen);
