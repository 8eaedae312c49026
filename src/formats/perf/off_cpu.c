#include "formats/perf/off_cpu.h"

#include "base/sort.h"
#include "formats/perf/scheduler.h"

static bool is_sched_switch(const struct perf_event *event)
{
    return event->type == PERF_TYPE_TRACEPOINT && starts_with(event->name, "sched:sched_switch");
}

static bool is_switch_event(const struct perf_event *event)
{
    bool every_switch = !perf_event_has(event, ATTRIBUTE_FREQUENCY) && event->period <= 1;
    return is_sched_switch(event) || (every_switch && perf_event_is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES));
}

static void scan_sample(struct off_cpu *off_cpu, const struct perf_header *header, const struct record *record)
{
    struct perf_sample sample;
    if (!perf_sample_read(header, record, SAMPLE_WHOLE, &sample) ||
        !is_switch_event(&header->events.items[sample.event]))
        return;
    if (cursor_left(&sample.callchain))
        vector_push(&off_cpu->events, (struct switch_event){sample.time, record->position, sample.pid, sample.tid,
                                                            .kind = SWITCH_SAMPLE});
    const struct tracepoint *tracepoint = perf_header_tracepoint(header, sample.event);
    uint32_t next =
        tracepoint ? (uint32_t)trace_field_number(tracepoint_field(tracepoint, "next_pid"), sample.raw, NONE) : NONE;
    // A thread's own events see it leave, but not who else is made to run it again.
    if (next == NONE || header->follows_threads)
        return;
    uint64_t state = trace_field_number(tracepoint_field(tracepoint, "prev_state"), sample.raw, UINT64_MAX);
    vector_push(&off_cpu->events, (struct switch_event){sample.time, record->position, sample.pid, sample.tid,
                                                        SWITCH_OUT, .from_tracepoint = true, state_is_runnable(state)});
    vector_push(&off_cpu->events,
                (struct switch_event){sample.time, record->position, NONE, next, SWITCH_IN, .from_tracepoint = true});
}

void off_cpu_scan(struct off_cpu *off_cpu, const struct perf_header *header, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        scan_sample(off_cpu, header, record);
    } else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        struct perf_sample trailer;
        perf_sample_read_trailer(header, record, &trailer);
        bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
        vector_push(&off_cpu->events, (struct switch_event){trailer.time, record->position, trailer.pid, trailer.tid,
                                                            out ? SWITCH_OUT : SWITCH_IN, false,
                                                            record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT});
        off_cpu->has_switch_records = true;
    }
}

static int compare_events(const void *first, const void *second)
{
    const struct switch_event *a = first, *b = second;
    int order = a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->time, b->time);
    return order ? order : a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->position, b->position);
}

// An interval ends with its thread: the last switch comes after the exit, and the tid may be used again.
static void add_interval(struct off_cpu *off_cpu, const struct tasks *tasks, struct off_cpu_interval interval,
                         uint64_t end, bool open_start)
{
    uint32_t number = tasks_comm_at(tasks, interval.tid, open_start ? end : interval.start);
    if (number != NONE) {
        const struct comm_interval *comm = &tasks->comms.items[number];
        interval.start = MAX(interval.start, comm->start);
        end = comm->exited ? MIN(end, comm->end) : end;
    }
    interval.duration = end - interval.start;
    if (end > interval.start && interval.pid != NONE)
        vector_push(&off_cpu->intervals, interval);
}

static void follow_thread(struct off_cpu *off_cpu, const struct tasks *tasks, const struct switch_event *event,
                          const struct switch_event *end, uint64_t first, uint64_t last)
{
    struct off_cpu_interval interval = {NO_SAMPLE, first, 0, NONE, event->tid, false};
    enum { UNSEEN, RUNNING, AWAY } state = UNSEEN;
    uint64_t sample = NO_SAMPLE;
    for (const struct switch_event *other = event; other < end && interval.pid == NONE; other++)
        interval.pid = other->pid;
    for (; event < end; event++) {
        if (event->from_tracepoint && off_cpu->has_switch_records)
            continue;
        if (event->kind == SWITCH_OUT)
            interval = (struct off_cpu_interval){sample, event->time, 0, event->pid, event->tid, event->preempted};
        else if (event->kind == SWITCH_IN && state != RUNNING)
            add_interval(off_cpu, tasks, interval, event->time, state == UNSEEN);
        state = event->kind == SWITCH_OUT ? AWAY : RUNNING;
        sample = event->kind == SWITCH_SAMPLE ? event->position : NO_SAMPLE;
    }
    if (state == AWAY)
        add_interval(off_cpu, tasks, interval, last, false);
}

void off_cpu_finish(struct off_cpu *off_cpu, const struct tasks *tasks, uint64_t first, uint64_t last)
{
    for_each (event, &off_cpu->events) {
        first = first ? MIN(first, event->time) : event->time;
        last = MAX(last, event->time);
    }
    vector_sort(&off_cpu->events, compare_events);
    for (size_t start = 0, end = 0; start < off_cpu->events.count; start = end) {
        const struct switch_event *events = off_cpu->events.items;
        while (end < off_cpu->events.count && events[end].tid == events[start].tid)
            end++;
        if (events[start].tid != 0 && events[start].tid != NONE) // the idle task, and threads that are gone
            follow_thread(off_cpu, tasks, events + start, events + end, first, last);
    }
    vector_sort_by_number(&off_cpu->intervals);
    vector_free(&off_cpu->events);
}

void off_cpu_free(struct off_cpu *off_cpu)
{
    vector_free(&off_cpu->events);
    vector_free(&off_cpu->intervals);
}
