#include "record/trace/traps.h"

enum { MOST_KEPT = 1 << 16, STEP_SLOT_SIZE = 128 };

void traps_note(struct traps *traps, struct trap_place place, bool is_stepped, struct single_step step)
{
    table_intern(&traps->places, &place);
    if (!is_stepped)
        return;
    // Threads read the clock before they take their turn at the ring.
    step.time = traps->steps.count ? MAX(step.time, vector_last(&traps->steps)->time) : step.time;
    vector_push(&traps->steps, step);
}

void traps_trim(struct traps *traps)
{
    if (traps->places.count > MOST_KEPT)
        table_free(&traps->places);
    if (traps->steps.count > (size_t)2 * MOST_KEPT) {
        memmove(traps->steps.items, vector_last(&traps->steps) + 1 - MOST_KEPT, MOST_KEPT * sizeof *traps->steps.items);
        traps->steps.count = MOST_KEPT;
    }
}

static bool is_in_copy(const struct tasks *tasks, uint32_t pid, struct single_step sample)
{
    uint32_t mapping = range_map_find(&tasks->spaces, tasks_space_at(tasks, pid, sample.time), sample.address).value;
    return mapping != NONE && equal_strings(tasks->files.items[tasks->mappings.items[mapping].file].path, "[uprobes]");
}

uint64_t traps_true_address(const struct traps *traps, const struct tasks *tasks, uint32_t pid,
                            struct single_step sample, uint64_t stack_pointer)
{
    // After a push, which is one byte long too, the stack pointer would differ.
    if (table_find(&traps->places, (&(struct trap_place){sample.address - 1, stack_pointer})) != NONE)
        return sample.address - 1;
    if (!traps->steps.count || !is_in_copy(tasks, pid, sample))
        return sample.address;
    const struct single_step *steps = traps->steps.items;
    for (size_t i = count_up_to(steps, traps->steps.count, sizeof *steps, sample.time); i-- > 0;)
        if (steps[i].tid == sample.tid)
            return steps[i].address + sample.address % STEP_SLOT_SIZE;
    return sample.address;
}

void traps_free(struct traps *traps)
{
    table_free(&traps->places);
    vector_free(&traps->steps);
}
