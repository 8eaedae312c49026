#include "analysis/stack_order.h"

static int compare_texts(const struct profile *profile, uint32_t first, uint32_t second)
{
    return first == second ? 0 : strcmp(profile_text(profile, first), profile_text(profile, second));
}

static int compare_modules(const struct profile *profile, uint32_t first, uint32_t second)
{
    if (first == second || first == NONE || second == NONE)
        return COMPARE(first, second);
    struct module_key a = profile->modules.items[first].key, b = profile->modules.items[second].key;
    return a.path != b.path ? compare_texts(profile, a.path, b.path) : compare_texts(profile, a.build_id, b.build_id);
}

int compare_thread_contents(const struct profile *profile, const struct thread *a, const struct thread *b)
{
    int order = a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
    order = order ? order : compare_texts(profile, a->name, b->name);
    return order ? order : compare_texts(profile, a->process_name, b->process_name);
}

static unsigned traits_of(const struct frame *frame)
{
    return frame->kind * 4U + frame->inlined * 2U + frame->unnamed;
}

// Last first, for they are taken off a stack.
static int compare_siblings(const void *first, const void *second, void *profile)
{
    const struct frame *b = profile_top_frame(profile, *(const uint32_t *)first),
                       *a = profile_top_frame(profile, *(const uint32_t *)second);
    int order = compare_texts(profile, a->name, b->name);
    order = order ? order : compare_modules(profile, a->module, b->module);
    order = order ? order : compare_texts(profile, a->file, b->file);
    order = order ? order : a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->address, b->address);
    return order ? order : COMPARE(traits_of(a), traits_of(b));
}

uint32_t *rank_stacks(const struct profile *profile)
{
    AUTO_FREE struct stack_links *links = stack_tree_links(&profile->stacks);
    uint32_t *ranks = allocate(profile->stacks.nodes.count, sizeof *ranks);
    AUTO_FREE index_vector pending = {0};
    vector_push(&pending, EMPTY_STACK);
    for (uint32_t rank = 0; pending.count; rank++) {
        uint32_t stack = pending.items[--pending.count];
        ranks[stack] = rank;
        size_t first = pending.count;
        for (uint32_t callee = links[stack].first_callee; callee; callee = links[callee].next_sibling)
            vector_push(&pending, callee);
        if (pending.count - first > 1)
            qsort_r(pending.items + first, pending.count - first, sizeof(uint32_t), compare_siblings, (void *)profile);
    }
    return ranks;
}
