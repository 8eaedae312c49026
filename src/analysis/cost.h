// Sums samples into self and total cost, for any grouping of frames into rows.
#pragma once

#include "profile/profile.h"

// `self` counts the samples whose leaf is in a row, and `total` those that have the row anywhere on their stack.
struct cost {
    struct amount self, total;
};

// Returns the cost of each row, as an array to free(). `rows` gives each frame's row, or NONE. A stack adds to a row's
// total once, even if it is recursive.
struct cost *cost_by_row(const struct profile *profile, const uint32_t *rows, size_t row_count);

// Returns the cost of each module, as an array to free().
struct cost *cost_by_module(const struct profile *profile);

// Visits each stack whose top frame is in a row that none of its callers is in. Without `rows`, each frame is its own.
void visit_outermost(const struct stack_tree *tree, const uint32_t *rows, size_t row_count,
                     void (*visit)(void *context, uint32_t stack, uint32_t row), void *context);

// Turns each stack's self amount into its total, in place.
void include_callees(const struct stack_tree *tree, struct amount *amounts);
