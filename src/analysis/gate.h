// Decides whether the changes between two sides should fail a CI job.
#pragma once

#include "analysis/changes.h"

enum verdict { VERDICT_UNDECIDED, VERDICT_NOT_SLOWER, VERDICT_SLOWER };

struct gate_result {
    enum verdict verdict;
    // For VERDICT_SLOWER, what grew the most. Otherwise, what could have grown the most unseen. They point into the
    // changes, and the row is NULL for the whole.
    const struct change *row;
    const struct measure *measure;
};

// The verdict is slower if something grew beyond the noise and by more than `allowed`, a fraction of the whole; and
// undecided if the noise could hide that. Of costs, the whole and each row's self count. Of shares, self and total do.
struct gate_result gate_judge(const struct changes *changes, double allowed);
