// Draws a pane of the terminal browser, with its heading and its status line.
#pragma once

#include "render/terminal/pane.h"
#include "render/terminal/screen.h"

struct pane_context {
    const struct profile *profile;
    const char *summary, *thread, *caution, *status; // printable
    uint64_t whole;
};

// Scrolls the pane to its selected row, and draws it. Returns how many rows fit.
size_t draw_pane(struct screen *screen, struct pane *pane, const struct pane_context *context);
