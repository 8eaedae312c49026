#include "pt/schedule.h"

#include "base/sort.h"
#include "base/text.h"

// perf falls back to this tracepoint only on kernels before 4.3, in which its layout no longer changes.
enum { NEXT_PID_OFFSET = 56 };

static void add_switch(switch_vector *switches, const struct perf_sample *when, uint32_t pid, uint32_t tid, bool is_out)
{
    vector_push(switches, (struct thread_switch){when->time, when->cpu, pid, tid, is_out});
}

static void scan_tracepoint(switch_vector *switches, const struct perf_header *header, const struct record *record)
{
    struct perf_sample sample;
    if (!perf_sample_read(header, record, SAMPLE_WHOLE, &sample) ||
        !equal_strings(header->events.items[sample.event].name, "sched:sched_switch") ||
        !cursor_skip(&sample.raw, NEXT_PID_OFFSET))
        return;
    add_switch(switches, &sample, sample.pid, sample.tid, true);
    add_switch(switches, &sample, NONE, read_u32(&sample.raw), false);
}

void schedule_scan(switch_vector *switches, const struct perf_header *header, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        scan_tracepoint(switches, header, record);
    bool is_start = record->type == PERF_RECORD_ITRACE_START, is_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (!is_start && !is_wide && record->type != PERF_RECORD_SWITCH)
        return;
    struct perf_sample own;
    perf_sample_read_trailer(header, record, &own);
    struct cursor body = record->body;
    uint32_t pid = read_u32(&body), tid = read_u32(&body);
    bool is_out = !is_start && record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (!is_start)
        add_switch(switches, &own, own.pid, own.tid, is_out);
    if (is_start || (is_wide && is_out))
        add_switch(switches, &own, pid, tid, false);
}

static void take_switch(struct pt_stream *stream, const struct thread_switch *change)
{
    struct time_slice *last = stream->slices.count ? vector_last(&stream->slices) : NULL;
    if (last && last->end == UINT64_MAX) {
        // One switch can be reported twice, by the tracepoint and by a record.
        if (change->is_out ? last->tid != change->tid && change->tid != NONE : last->tid == change->tid)
            return;
        last->end = change->time;
        if (change->is_out)
            return;
    } else if (last && change->is_out && last->tid == change->tid) {
        return;
    }
    uint64_t after = last ? last->end : 0;
    vector_push(&stream->slices, change->is_out
                                     ? (struct time_slice){after, after, change->time, change->pid, change->tid}
                                     : (struct time_slice){after, change->time, UINT64_MAX, change->pid, change->tid});
}

bool schedule_assign(stream_table *streams, switch_vector *switches)
{
    vector_sort_by_number(switches);
    AUTO_FREE bool *has_switches = allocate(streams->count, sizeof(bool));
    for_each (change, switches) {
        uint32_t own = table_find(streams, (&(struct pt_stream_key){NONE, change->tid}));
        uint32_t shared = table_find(streams, (&(struct pt_stream_key){change->cpu, NONE}));
        shared = shared != NONE ? shared : table_find(streams, (&(struct pt_stream_key){NONE, NONE}));
        if (own != NONE && change->pid != NONE)
            streams->items[own].slices.items[0].pid = change->pid;
        if (shared == NONE)
            continue;
        if (!has_switches[shared])
            streams->items[shared].slices.count = 0;
        has_switches[shared] = true;
        take_switch(&streams->items[shared], change);
    }
    bool is_complete = true;
    for (size_t i = 0; i < streams->count; i++)
        is_complete &= streams->items[i].key.cpu == NONE || has_switches[i];
    return is_complete;
}
