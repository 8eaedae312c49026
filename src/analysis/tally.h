// Adding up samples by the frames that they have.
#pragma once

#include "profile/profile.h"

struct tally {
    struct amount self, total;
};

// `rows` gives each frame's row, or NONE. A stack adds to a row's total once, however often it is in that row.
// The result is to free().
struct tally *tally_rows(const struct profile *profile, const uint32_t *rows, size_t row_count);

// Visits each stack whose top frame is in a row that none of its callers is in. Without `rows`, each frame is its own.
void visit_outermost(const struct stack_tree *tree, const uint32_t *rows, size_t row_count,
                     void (*visit)(void *context, uint32_t stack, uint32_t row), void *context);

// Turns each stack's own amount into that of it and all its callees.
void include_callees(const struct stack_tree *tree, struct amount *amounts);
