// Builds the rows of a flat report: self and total cost by function, module, line, thread or process.
#pragma once

#include "analysis/cost.h"
#include "analysis/labels.h"

enum breakdown { BY_FUNCTION, BY_MODULE, BY_LINE, BY_THREAD, BY_PROCESS };

struct total {
    const char *name;
    const char *within; // a function's module or a line's function, else ""
    struct cost cost;
};

struct totals {
    VECTOR(struct total) rows; // heaviest first
    struct string_table strings;
};

// Builds the rows, which own their printable names. The caller frees them with totals_free().
void totals_build(struct totals *totals, const struct profile *profile, enum breakdown by);
void totals_free(struct totals *totals);

// Orders the rows by their total weight instead of their self weight.
void totals_sort_by_total(struct totals *totals);
