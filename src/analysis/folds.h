// Keeps which of a function's inlined calls are folded. A folded call hides the calls and instructions within it.
#pragma once

#include "analysis/annotation.h"

struct fold {
    struct inlined_key key;
    bool is_folded;
};

struct folds {
    TABLE(struct fold) calls; // the annotation's, under the same numbers, and then those without samples
    index_vector by_chain;    // the innermost call of each chain of the listing, or NONE
};

// Starts with all calls open. The annotation must have been weighed.
struct folds folds_of(const struct annotation *annotation, const struct profile *profile);

// Folds every call of a function whose frames are marked.
void folds_fold_frames(struct folds *folds, const struct listing *listing, const bool *frames);

// Returns the outermost folded call in a chain, or NONE.
uint32_t folds_outermost(const struct folds *folds, uint32_t chain);

void folds_free(struct folds *folds);
