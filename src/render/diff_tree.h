// The call tree of a comparison, with the change of each stack: what the picture and the viewer both show.
#pragma once

#include "analysis/call_tree.h"
#include "render/diff.h"

struct diff_tree {
    struct call_tree tree;      // Its weights are widths: a stack's is its mean in the two profiles.
    struct amount_pair *totals; // by stack
    struct noise_model noise;   // of the stacks
    struct changes functions;
    char *title;
    text_buffer headline; // names the functions that changed most, or says that none did
};

// `title` may be NULL. The caller frees the result with diff_tree_free().
void diff_tree_build(struct diff_tree *diff, const struct comparison *comparison, const struct diff_options *options,
                     const char *title);
void diff_tree_free(struct diff_tree *diff);
