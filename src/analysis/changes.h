// Lists what grew and what shrank between two profiles, by function, module or line.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/comparison.h"
#include "analysis/totals.h"

struct measure {
    struct amount_pair amounts;
    double change;       // see noise_model_change()
    double margin;       // see noise_model_margin()
    bool is_significant; // it exceeds the noise
};

struct change {
    const char *name, *within; // as in struct total
    struct measure self, total;
};

struct changes {
    // What grew, and then what shrank. In each, real changes of self come first, then those of the total, then the
    // rest; and the greater before the lesser.
    VECTOR(struct change) rows;
    struct measure whole; // never changes when shares are compared
    struct noise_model noise;
    struct totals totals[SIDE_COUNT];
};

// Compares shares, or costs per run if `absolute`. The comparison must outlive the result, which the caller frees with
// changes_free().
void changes_build(struct changes *changes, const struct comparison *comparison, enum breakdown by, bool absolute);
void changes_free(struct changes *changes);

// Returns the measure by which a row is ranked: its self or its total.
const struct measure *leading_measure(const struct change *change);

// Builds the call tree of both sides, in which a sample's event is its side, and sets up `noise` to test its stacks.
// Returns each stack's amounts with all that it calls, as an array to free(). The caller frees the tree too.
struct amount_pair *changes_by_stack(struct call_tree *tree, struct noise_model *noise,
                                     const struct comparison *comparison, struct label_options labels, bool absolute);
