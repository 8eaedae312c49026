#include "analysis/folds.h"

struct folds folds_of(const struct annotation *annotation, const struct profile *profile)
{
    struct folds folds = {0};
    for_each (call, &annotation->inlined)
        table_intern(&folds.calls, &call->key);
    const struct stack_tree *chains = &annotation->listing.chains;
    vector_push(&folds.by_chain, NONE);
    for (uint32_t chain = 1; chain < chains->nodes.count; chain++) {
        struct stack_node node = stack_at(chains, chain);
        uint32_t call = NONE;
        if (node.caller != EMPTY_STACK) {
            const struct frame *caller = &profile->frames.items[stack_at(chains, node.caller).frame];
            struct inlined_key key = {folds.by_chain.items[node.caller], profile->frames.items[node.frame].name,
                                      caller->file, caller->line};
            call = table_intern(&folds.calls, &key);
        }
        vector_push(&folds.by_chain, call);
    }
    return folds;
}

void folds_fold_frames(struct folds *folds, const struct listing *listing, const bool *frames)
{
    for (uint32_t chain = 1; chain < folds->by_chain.count; chain++)
        if (folds->by_chain.items[chain] != NONE && frames[stack_at(&listing->chains, chain).frame])
            folds->calls.items[folds->by_chain.items[chain]].is_folded = true;
}

uint32_t folds_outermost(const struct folds *folds, uint32_t chain)
{
    uint32_t outermost = NONE;
    for (uint32_t call = folds->by_chain.items[chain]; call != NONE; call = folds->calls.items[call].key.caller)
        outermost = folds->calls.items[call].is_folded ? call : outermost;
    return outermost;
}

void folds_free(struct folds *folds)
{
    table_free(&folds->calls);
    vector_free(&folds->by_chain);
}
