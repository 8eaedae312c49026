// The tasks of a first burst are born before there is any birth clock, so the usual clock samples them all at the same
// ages. If each gets only a sample or two, one of their functions gets the time of all. Such samples are passed over.
// A sample that has been written cannot be taken back, so each task is judged by those before it.
#pragma once

#include "base/table.h"
#include "record/event_plan.h"

// About this many tasks may be sampled at the same ages.
enum { MOST_ALIKE = 16 };

// A zeroed one is a task that has had no sample.
struct burst_task {
    uint32_t samples;
    bool has_own_phase; // Its clock was not seen to be handed on.
    bool is_presumed_brief;
};

struct burst_cpu {
    uint32_t cpu;
    uint64_t last_sample;
};

// A zeroed one is empty.
struct first_burst {
    int32_t brevity; // the evidence that new tasks are brief
    TABLE(struct burst_cpu) cpus;
};

// Takes each sample of the usual clock, in the order of its CPU, and returns whether to pass it over. `task` is NULL
// unless the task was born during the recording and has never had a birth clock.
bool first_burst_passes_over(struct first_burst *burst, struct burst_task *task,
                             const struct common_sample_fields *sample);

void first_burst_free(struct first_burst *burst);
