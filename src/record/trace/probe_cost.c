#include "record/trace/probe_cost.h"

#include "base/clock.h"

#include <errno.h>
#include <unistd.h>

#ifdef __x86_64__

__attribute__((naked)) static void begin_with_push(void)
{
    __asm__("push %rbp; pop %rbp; ret");
}

__attribute__((naked)) static void begin_with_move(void)
{
    __asm__("mov %rdi, %rax; ret");
}

// The quickest of several rounds is the one that nothing has disturbed.
static uint64_t time_one_call(void (*volatile function)(void))
{
    enum { ROUNDS = 4, CALLS = 32 };
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < CALLS; i++)
            function();
        least = MIN(least, clock_now(CLOCK_THREAD_CPUTIME_ID) - start);
    }
    return least / CALLS;
}

int probe_cost_measure(struct probe_cost *cost, struct probe_set *set)
{
    uint32_t pid = (uint32_t)getpid();
    uint64_t push = (uintptr_t)begin_with_push, move = (uintptr_t)begin_with_move;
    struct probed_file *file = probe_set_locate(set, pid, &push);
    if (!file || !probe_set_locate(set, pid, &move))
        return EACCES;
    const struct planned_probe probes[] = {{NONE, SEES_NOTHING, .site.address = push},
                                           {NONE, SEES_NOTHING, .site.address = move}};
    int failure = probe_set_place(set, pid, file, probes, COUNT_OF(probes));
    *cost = (struct probe_cost){time_one_call(begin_with_push), time_one_call(begin_with_move)};
    probe_set_remove_process(set, table_entry(&set->processes, &pid));
    return failure;
}

#else

int probe_cost_measure(struct probe_cost *cost, struct probe_set *set)
{
    (void)cost, (void)set;
    return ENOSYS;
}

#endif
