// The interactive browser of `report --tui` and `top`: it maps keys to actions on a stack of panes.
#pragma once

#include "render/terminal/code_pane.h"
#include "render/terminal/screen.h"

struct browser_options {
    struct label_options labels;
    enum pane_kind start; // the functions, the call sites, the tree, or the callers or callees of `function`
    const char *function;
    const char *source_root; // or NULL
    struct disassembly_service disassembly;
};

// Returns when the user quits. Fails if the terminal cannot be used or the function is not found. Hot lines need a
// profile that was read with lines. Code needs addresses and kept inputs too, and adds texts and frames to the profile.
bool browse_profile(struct profile *profile, const struct browser_options *options, struct error *error);

// A source of profiles, each of which replaces the one before.
struct profile_feed {
    int descriptor; // readable when there is something to receive
    // Called after every wait, even while the display is paused. Returns false to close the browser.
    bool (*receive)(void *context);
    // Loads the newest profile into an initialised one. Returns false if there is nothing new.
    bool (*take)(void *context, struct profile *profile);
    const char *(*describe_state)(void *context); // in a word, for the status line
    void *context;
};

// Like browse_profile(), but follows the feed whenever the user is at the top level with no row open.
bool browse_feed(const struct profile_feed *feed, const struct browser_options *options, struct error *error);
