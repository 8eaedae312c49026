#include "record/live_stacks.h"

#include "base/clock.h"
#include "base/system.h"

enum { FIRST_READ = 64 << 10, LARGEST_READ = 4 << 20, TIME_DIVISOR = 20 };

#define MOST_CREDIT ((int64_t)(20 * NANOSECONDS_PER_MILLISECOND))

void live_stacks_begin_round(struct live_stacks *live)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    live->credit = MIN(live->credit + (int64_t)((now - live->round_start) / TIME_DIVISOR), MOST_CREDIT);
    live->round_start = now;
    table_free(&live->asked);
}

void live_stacks_witness(struct live_stacks *live, struct walker *walker, struct links *links,
                         const struct perf_sample *sample, uint32_t link)
{
    size_t asked = live->asked.count, outermost = walker->unwound.count - 1;
    if (live->credit <= 0 || table_intern(&live->asked, &link) < asked)
        return;
    // From the frame below on, so that the return address which leads to the link is read again too.
    struct unwound_frame cut = walker->unwound.items[outermost];
    uint64_t from = walker->unwound.items[outermost - 1].stack_pointer, start = clock_now(CLOCK_THREAD_CPUTIME_ID);
    size_t kept = from - walker->unwound.items[0].stack_pointer;
    if (kept > cursor_left(&sample->stack))
        return;
    live->stack.count = 0;
    put_bytes(&live->stack, sample->stack.next, kept);
    struct perf_sample later = *sample;
    for (size_t size = FIRST_READ; size <= LARGEST_READ; size *= 4) {
        live->stack.count = kept;
        read_process_memory(&live->stack, sample->tid, from, size);
        later.stack_is_cut = live->stack.count == kept + size;
        later.stack = cursor_over(bytes_of(&live->stack), false);
        walk_sample(walker, &later, sample->time);
        if (walker->end != STACK_COPY_ENDED)
            break;
    }
    // Memory that the thread has since left or reused rarely leads to its entry.
    if (walker->end == STACK_COMPLETE && walker->unwound.count > outermost &&
        memcmp(&walker->unwound.items[outermost], &cut, sizeof cut) == 0) {
        walker->unwound.count -= outermost - 1;
        memmove(walker->unwound.items, walker->unwound.items + outermost - 1, walker->unwound.count * sizeof cut);
        links_observe(links, walker, links->links.items[link].key.thread);
    }
    live->credit -= (int64_t)(clock_now(CLOCK_THREAD_CPUTIME_ID) - start);
}

void live_stacks_free(struct live_stacks *live)
{
    table_free(&live->asked);
    vector_free(&live->stack);
}
