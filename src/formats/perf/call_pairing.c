#include "formats/perf/call_pairing.h"

// The latest open call that has a frame.
struct frame_slot {
    struct slot_key {
        uint64_t frame, goroutine, pid;
    } key;
    uint32_t call; // its number plus one, or 0
    bool was_left; // by an exit
};

// The calls that a catch may end, outermost first. Some may have ended by now.
struct thread_calls {
    uint32_t tid;
    index_vector calls;
};

static struct frame_slot *slot_of(struct call_pairing *pairing, const struct probe_hit *hit)
{
    return table_entry(&pairing->slots, (&(struct slot_key){hit->frame, hit->goroutine, hit->pid}));
}

static struct paired_call *call_in(const struct call_pairing *pairing, const struct frame_slot *slot)
{
    return slot->call ? &pairing->calls.items[slot->call - 1] : NULL;
}

static void end_call(const struct call_pairing *pairing, struct paired_call *call, enum call_outcome outcome,
                     uint64_t time)
{
    call->outcome = (uint8_t)(call->losses == pairing->losses ? outcome : CALL_LOST);
    call->end = MAX(time, call->start);
}

// Ends the slot's call and those that jumped to it. What a catch has said of a call yields to its own exit, because
// a longjmp may only have switched to another fiber.
static void empty_slot(struct call_pairing *pairing, struct frame_slot *slot, enum call_outcome outcome, uint64_t time)
{
    for (uint32_t number = slot->call - 1; pairing->calls.items && number != NONE;
         number = pairing->calls.items[number].jumped_from)
        if (outcome == CALL_FINISHED || !pairing->calls.items[number].end)
            end_call(pairing, &pairing->calls.items[number], outcome, time);
    slot->call = 0;
}

static struct paired_call *add_call(struct call_pairing *pairing, const struct probe_hit *hit, uint32_t jumped_from)
{
    vector_push(&pairing->calls,
                (struct paired_call){hit->time, 0, hit->frame, hit->goroutine, hit->pid, hit->tid, hit->function,
                                     jumped_from, pairing->losses, CALL_OPEN_AT_END, hit->may_tail_call});
    return vector_last(&pairing->calls);
}

static void take_entry(struct call_pairing *pairing, const struct probe_hit *hit)
{
    struct frame_slot *slot = slot_of(pairing, hit);
    const struct paired_call *open = call_in(pairing, slot);
    bool goes_on = open && !open->end && open->losses == pairing->losses && (open->tid == hit->tid || hit->goroutine);
    if (goes_on && hit->loops_to_entry && open->function == hit->function)
        return;
    if (!goes_on || !open->may_tail_call)
        empty_slot(pairing, slot, CALL_ABANDONED, hit->time);
    bool follows_jump = slot->call != 0;
    add_call(pairing, hit, slot->call - 1)->may_tail_call |= follows_jump;
    slot->call = (uint32_t)pairing->calls.count;
    if (hit->goroutine)
        return;
    index_vector *calls = &table_entry(&pairing->threads, &hit->tid)->calls;
    while (calls->count && pairing->calls.items[*vector_last(calls)].end)
        calls->count--;
    vector_push(calls, slot->call - 1);
}

static void take_exit(struct call_pairing *pairing, const struct probe_hit *hit)
{
    struct frame_slot *slot = slot_of(pairing, hit);
    const struct paired_call *open = call_in(pairing, slot);
    slot->was_left = true;
    // Assembly may jump into the middle of another function, and return from there.
    if (open && (open->function == hit->function || (open->may_tail_call && !open->end))) {
        empty_slot(pairing, slot, CALL_FINISHED, hit->time);
        return;
    }
    empty_slot(pairing, slot, CALL_ABANDONED, hit->time);
    struct paired_call *call = add_call(pairing, hit, NONE);
    call->end = hit->time;
    call->outcome = pairing->losses ? CALL_LOST : CALL_OPEN_AT_START;
}

static void take_return(struct call_pairing *pairing, const struct probe_hit *hit)
{
    struct frame_slot *slot = slot_of(pairing, hit);
    const struct paired_call *open = call_in(pairing, slot);
    // A handler may lead to the same place.
    if (open && open->may_tail_call)
        empty_slot(pairing, slot, open->end ? CALL_ABANDONED : CALL_FINISHED, hit->time);
}

// While a function's exits move to its callers or back, a call is seen to end in both places.
static void take_own_return(struct call_pairing *pairing, const struct probe_hit *hit)
{
    const struct frame_slot *slot = slot_of(pairing, hit);
    if (slot->call || !slot->was_left)
        take_exit(pairing, hit);
}

static void take_catch(struct call_pairing *pairing, const struct probe_hit *hit)
{
    index_vector *calls = &table_entry(&pairing->threads, &hit->tid)->calls;
    for (; calls->count; calls->count--) {
        struct paired_call *call = &pairing->calls.items[*vector_last(calls)];
        if (!call->end && call->frame > hit->frame)
            break;
        if (!call->end)
            end_call(pairing, call, CALL_UNWOUND, hit->time);
    }
}

static void take_stop(struct call_pairing *pairing, const struct probe_hit *hit)
{
    vector_push(&pairing->stopped, hit->function);
    for_each (slot, &pairing->slots)
        if (slot->call && call_in(pairing, slot)->function == hit->function)
            empty_slot(pairing, slot, CALL_OPEN_AT_END, hit->time);
}

void call_pairing_add(void *context, const struct probe_hit *hit)
{
    struct call_pairing *pairing = context;
    switch (hit->kind) {
    case HIT_ENTRY:
        take_entry(pairing, hit);
        break;
    case HIT_EXIT:
        take_exit(pairing, hit);
        break;
    case HIT_RETURN:
        take_return(pairing, hit);
        break;
    case HIT_OWN_RETURN:
        take_own_return(pairing, hit);
        break;
    case HIT_CATCH:
        take_catch(pairing, hit);
        break;
    case HIT_LOSS:
        pairing->losses++;
        pairing->lost_hits += hit->frame;
        break;
    case HIT_STOP:
        take_stop(pairing, hit);
        break;
    case HIT_LATE_START:
        pairing->late_starts++;
        break;
    }
}

void call_pairing_finish(struct call_pairing *pairing, uint64_t first_time, uint64_t last_time)
{
    for_each (slot, &pairing->slots)
        empty_slot(pairing, slot, CALL_OPEN_AT_END, last_time);
    for_each (call, &pairing->calls)
        call->start = call->outcome == CALL_OPEN_AT_START ? MIN(first_time, call->start) : call->start;
}

void call_pairing_free(struct call_pairing *pairing)
{
    for_each (thread, &pairing->threads)
        vector_free(&thread->calls);
    table_free(&pairing->threads);
    table_free(&pairing->slots);
    vector_free(&pairing->calls);
    vector_free(&pairing->stopped);
}
