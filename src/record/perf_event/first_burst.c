#include "record/perf_event/first_burst.h"

// A brief task gets at most this many samples. With more, the threads of an ordinary pool would be lost.
enum { BRIEF_SAMPLES = 2 };

// Each sample takes 1 from the evidence, so rare brief tasks add up to nothing. Two longer tasks end a presumption.
enum { BRIEF_WEIGHT = 64, LONGER_WEIGHT = 2 * BRIEF_WEIGHT };
enum { ENOUGH_BREVITY = MOST_ALIKE * BRIEF_WEIGHT, MOST_BREVITY = ENOUGH_BREVITY + 2 * LONGER_WEIGHT };

// A timer fires within this part of its period.
enum { JITTER_DIVISOR = 32 };

static void add_evidence(struct first_burst *burst, int32_t weight)
{
    burst->brevity = MIN(MAX(burst->brevity + weight, 0), MOST_BREVITY);
}

// When one thread follows its sibling on a CPU, the kernel may hand the running clock on. The age is then arbitrary.
static bool continues_clock(struct first_burst *burst, const struct common_sample_fields *sample)
{
    struct burst_cpu *cpu = table_entry(&burst->cpus, &(uint32_t){(uint32_t)sample->cpu});
    uint64_t due = cpu->last_sample + sample->period;
    cpu->last_sample = sample->time;
    return MAX(due, sample->time) - MIN(due, sample->time) <= sample->period / JITTER_DIVISOR;
}

bool first_burst_passes_over(struct first_burst *burst, struct burst_task *task,
                             const struct common_sample_fields *sample)
{
    bool is_continued = continues_clock(burst, sample);
    add_evidence(burst, -1);
    if (!task || task->samples > BRIEF_SAMPLES)
        return false;
    if (++task->samples == 1) {
        task->has_own_phase = !is_continued;
        task->is_presumed_brief = task->has_own_phase && burst->brevity > ENOUGH_BREVITY;
        add_evidence(burst, task->has_own_phase ? BRIEF_WEIGHT : 0);
    } else if (task->samples > BRIEF_SAMPLES && task->has_own_phase) {
        add_evidence(burst, -BRIEF_WEIGHT - LONGER_WEIGHT);
    }
    return task->is_presumed_brief && task->samples <= BRIEF_SAMPLES;
}

void first_burst_free(struct first_burst *burst)
{
    table_free(&burst->cpus);
}
