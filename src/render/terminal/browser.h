// The interactive browser of `perflame report --tui`: it maps keys to actions on a stack of panes.
#pragma once

#include "render/terminal/pane.h"
#include "render/terminal/screen.h"

struct browser_options {
    struct label_options labels;
    enum pane_kind start; // the functions, the tree, or the callers or callees of `function`
    const char *function;
    const char *source_root; // or NULL
};

// Returns when the user quits. Fails if the terminal cannot be used or the function is not found. Hot lines need a
// profile that was read with lines.
bool browse_profile(const struct profile *profile, const struct browser_options *options, struct error *error);
