// What the terminal browser shows.
#pragma once

#include "render/terminal/pane.h"
#include "render/terminal/screen.h"

struct surroundings {
    const struct profile *profile;
    const char *summary, *thread, *status; // printable
    uint64_t whole;
};

// Scrolls the pane to its selected row. Returns how many rows fit.
size_t draw_pane(struct screen *screen, struct pane *pane, const struct surroundings *surroundings);
