#include "formats/ctf/layout.h"

#include "formats/perf/unwound.h"

bool ctf_is_own_metadata(struct bytes metadata)
{
    return metadata.size && memmem(metadata.data, metadata.size, CTF_VERSION_KEY, strlen(CTF_VERSION_KEY));
}

void ctf_stack_to_callchain(const struct ctf_stack *stack, number_vector *chain)
{
    chain->count = 0;
    for (size_t i = 0; i < stack->addresses.count; i++) {
        if (i == 0 || i == stack->kernel_depth)
            vector_push(chain, i < stack->kernel_depth ? (uint64_t)PERF_CONTEXT_KERNEL : (uint64_t)PERF_CONTEXT_USER);
        vector_push(chain, stack->addresses.items[i]);
    }
    if (stack->end)
        vector_push(chain, stack->end == CTF_STACK_JOINED ? cut_mark(CUT_COPY_ENDED, CTF_EMPTY_JOIN)
                                                          : cut_mark(stack->end, NONE));
}
