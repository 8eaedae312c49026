// Lists what grew and what shrank between two profiles, by function, module or line.
#pragma once

#include "analysis/comparison.h"
#include "analysis/totals.h"

struct measure {
    struct amount_pair amounts;
    double change;       // see noise_model_change()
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
    struct noise_model noise;
    struct totals totals[SIDE_COUNT];
};

// Compares shares, or weights if `absolute`. The caller frees the result with changes_free().
void changes_build(struct changes *changes, const struct comparison *comparison, enum breakdown by, bool absolute);
void changes_free(struct changes *changes);

// Returns the measure by which a row is ranked: its self or its total.
const struct measure *leading_measure(const struct change *change);
