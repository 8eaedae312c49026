#include "record/perf_event/clock_pairs.h"

#include "base/clock.h"

#include <sys/ioctl.h>

// Switching a clock interrupts a CPU once for each thread that has inherited it. With many threads, turns grow longer
// so that switching takes at most this part of the time.
enum { TIME_DIVISOR = 50 };

#define LONGEST_SWITCHING NANOSECONDS_PER_MILLISECOND

void clock_pairs_init(struct clock_pairs *pairs, const struct event_set *set)
{
    // A thread that ended while we attached may have only a first clock. It stays on.
    for_each (second, &set->events)
        if (second->role == ROLE_SECOND_CLOCK)
            table_entry(&pairs->pairs, (&(struct pair_key){second->owner, second->kernel.cpu}))->clocks[1] = second;
    for_each (first, &set->events) {
        uint32_t pair = table_find(&pairs->pairs, (&(struct pair_key){first->owner, first->kernel.cpu}));
        if (first->role == ROLE_FIRST_CLOCK && pair != NONE)
            pairs->pairs.items[pair].clocks[0] = first;
    }
}

static void enqueue(struct clock_pairs *pairs, uint32_t number)
{
    if (number == NONE || pairs->pairs.items[number].is_queued)
        return;
    pairs->pairs.items[number].is_queued = true;
    vector_push(&pairs->queue, number);
}

bool clock_pairs_take_sample(struct clock_pairs *pairs, const struct open_event *clock, uint64_t time)
{
    uint32_t number = table_find(&pairs->pairs, (&(struct pair_key){clock->owner, clock->kernel.cpu}));
    if (number == NONE)
        return true;
    enqueue(pairs, number);
    struct clock_pair *pair = &pairs->pairs.items[number];
    if (clock != pair->clocks[pair->is_second_on])
        return time < pair->overlap_start || time > pair->overlap_end;
    // The recorder may have been held up before it could note the start.
    pair->overlap_start = MIN(pair->overlap_start, time);
    return true;
}

void clock_pairs_note_birth(struct clock_pairs *pairs)
{
    pairs->saw_birth = true;
}

// The recorder may be preempted or stopped between the two calls. Samples of an overlap can be dropped, but those of a
// gap would be lost, so one clock starts before the other stops. Returns the time in between.
static uint64_t set_clocks(const struct clock_pair *pair)
{
    ioctl(pair->clocks[pair->is_second_on]->kernel.descriptor, PERF_EVENT_IOC_ENABLE, 0);
    uint64_t both_on = clock_now(CLOCK_MONOTONIC);
    ioctl(pair->clocks[!pair->is_second_on]->kernel.descriptor, PERF_EVENT_IOC_DISABLE, 0);
    return both_on;
}

static void change_clock(struct clock_pairs *pairs, uint32_t number)
{
    struct clock_pair *pair = &pairs->pairs.items[number];
    pair->is_queued = false;
    pair->is_second_on = !pair->is_second_on;
    pair->overlap_start = set_clocks(pair);
    pair->overlap_end = clock_now(CLOCK_MONOTONIC);
    vector_push(&pairs->changed, number);
}

// A child that is born in the middle of a change can have both clocks off, or both on, and the kernel may then swap its
// events with its parent's. Setting the clocks again mends that, and interrupts no other thread.
static void confirm_changes(struct clock_pairs *pairs)
{
    for_each (number, &pairs->changed)
        set_clocks(&pairs->pairs.items[*number]);
    pairs->saw_birth = false;
}

void clock_pairs_take_turns(struct clock_pairs *pairs)
{
    enum { IDLE_CHANGE_INTERVAL = 8 };
    if (pairs->saw_birth)
        confirm_changes(pairs);
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    if (!pairs->pairs.count || start < pairs->switching.resting_until)
        return;
    // A line of threads that escaped even the confirmation takes no samples, which would otherwise end its turn.
    if (++pairs->next_idle % IDLE_CHANGE_INTERVAL == 0)
        enqueue(pairs, (uint32_t)(pairs->next_idle / IDLE_CHANGE_INTERVAL % pairs->pairs.count));
    if (!pairs->queue.count)
        return;
    uint64_t used_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    size_t done = 0;
    pairs->changed.count = 0;
    while (done < pairs->queue.count && clock_now(CLOCK_MONOTONIC) - start < LONGEST_SWITCHING)
        change_clock(pairs, pairs->queue.items[done++]);
    pairs->queue.count -= done;
    memmove(pairs->queue.items, pairs->queue.items + done, pairs->queue.count * sizeof *pairs->queue.items);
    duty_cycle_rest(&pairs->switching, start, clock_now(CLOCK_THREAD_CPUTIME_ID) - used_before, TIME_DIVISOR);
}

void clock_pairs_free(struct clock_pairs *pairs)
{
    table_free(&pairs->pairs);
    vector_free(&pairs->queue);
    vector_free(&pairs->changed);
}
