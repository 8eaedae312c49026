// A perf.data file or folder after one quick pass, which finds all that a sample's meaning depends on. The samples
// are then independent of each other, and can be read from `source` in any order.
#pragma once

#include "formats/perf/heap_log.h"
#include "formats/perf/off_cpu.h"
#include "formats/perf/records.h"
#include "formats/perf/sample.h"
#include "process/tasks.h"
#include "profile/bursts.h"

// How much one event's counter grew at the sample that lies at `position`.
struct counter_step {
    uint64_t position, growth;
    uint32_t event;
};

struct deferred_chain {
    struct deferred_key {
        uint64_t cookie, tid;
    } key;
    uint32_t chain;
};

struct recording {
    struct perf_header header;
    struct record_source source;
    struct tasks tasks;

    bool ordered_by_time; // Otherwise only a record's position says when it happened.
    uint64_t first_time, last_time;
    uint64_t fingerprint; // the time of the first sample in the file, which tells recordings apart even when cut short
    uint64_t sample_count, kernel_sample_count, unreadable_count;
    uint64_t damaged_counters; // values in the samples of a group
    uint64_t lost_samples, throttles;
    bool has_aux_trace;
    bool follows_switches; // set this before the scan, to have `off_cpu` filled
    bool finds_bursts;     // and this for `bursts`
    struct bursts bursts;
    struct off_cpu off_cpu;
    struct heap_log heap;

    // By how much each counter of a PERF_SAMPLE_READ sample grew, in the order of the records' positions.
    VECTOR(struct counter_step) counter_steps;
    // User callchains that the kernel wrote after their samples.
    TABLE(struct deferred_chain) deferred;
    struct string_table deferred_chains;
};

// Makes the first pass. The recording must be zeroed, except for its header, which has been read from the first file.
// `files` are the perf.data, or a folder's `data` and then each `data.N`; they must outlive the recording. Damage is
// skipped and counted.
void recording_scan(struct recording *recording, const struct file *files, size_t count, unsigned jobs,
                    const struct progress *progress);

// Gives mapped files the build ids that the header has for their paths. The scan does this.
void recording_assign_build_ids(struct recording *recording);

void recording_free(struct recording *recording);

// Returns the time at which to ask `tasks` about a sample.
static inline uint64_t recording_moment(const struct recording *recording, const struct record *record,
                                        const struct perf_sample *sample)
{
    return recording->ordered_by_time ? sample->time : record->position;
}

struct counter_steps {
    const struct counter_step *items;
    size_t count;
};

// Returns what a sample counts: with PERF_SAMPLE_READ, the events of its group that have grown; otherwise its own event
// and period, which are stored in `own`.
static inline struct counter_steps recording_counter_steps(const struct recording *recording,
                                                           const struct record *record,
                                                           const struct perf_sample *sample, struct counter_step *own)
{
    *own = (struct counter_step){record->position, sample->period, sample->event};
    if (!(recording->header.events.items[sample->event].sample_type & PERF_SAMPLE_READ))
        return (struct counter_steps){own, 1};
    const struct counter_step *all = recording->counter_steps.items;
    size_t count = recording->counter_steps.count, first = count_below(all, count, sizeof *all, record->position);
    return (struct counter_steps){count ? all + first : NULL,
                                  count_up_to(all, count, sizeof *all, record->position) - first};
}

// Returns the user callchain that has this cookie. It is empty if the kernel never delivered it.
struct cursor recording_deferred_chain(const struct recording *recording, uint32_t tid, uint64_t cookie);
