// What the writers of other tools' formats are told. Each takes what its format has a use for.
#pragma once

#include "analysis/labels.h"

#include <stdio.h>

struct export_options {
    struct label_options labels;
    uint64_t min_duration; // of the slices that are made of samples, in nanoseconds
};
