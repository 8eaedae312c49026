// Builds the rows of a flat report: self and total cost by function, module, line, thread, process or call site.
// Locks have rows of their own: see locks.h.
#pragma once

#include "analysis/cost.h"
#include "analysis/labels.h"

enum breakdown { BY_FUNCTION, BY_MODULE, BY_LINE, BY_THREAD, BY_PROCESS, BY_CALL_SITE, BY_LOCK };

struct total {
    const char *name;
    const char
        *within; // a function's module, a line's function, a process's files or what a call site waited in, else ""
    struct cost cost;
    const struct frame *caller; // of a call site, in the profile; otherwise NULL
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

// Like totals_build() by function, but native code that was inlined counts for the function that it lies in. What a
// JIT compiler inlines changes as the program runs, so those frames keep their rows.
void totals_build_without_inlined(struct totals *totals, const struct profile *profile);
