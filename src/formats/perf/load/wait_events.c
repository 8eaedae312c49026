#include "formats/perf/load/wait_events.h"

#include "formats/perf/stack.h"

#include <linux/futex.h>

#ifndef FUTEX_LOCK_PI2
#define FUTEX_LOCK_PI2 13
#endif

// What the samples of one event tell.
struct event_layout {
    enum { TELLS_NOTHING, TELLS_RUNNING, TELLS_WAKEUP, TELLS_FUTEX_ENTRY, TELLS_FUTEX_EXIT } tells;
    const struct trace_field *subject,
        *detail;                          // the woken thread and the flags; the futex and the operation; or the result
    const struct trace_field *common_pid; // of any tracepoint
};

struct wait_pass {
    struct perf_loader *loader;
    const struct event_layout *layouts; // by event
    wait_event_vector *events;          // by job
    struct thread_ids *ids;             // by job
};

static uint32_t find_tracepoint(const struct perf_header *header, const char *name)
{
    for (uint32_t i = 0; i < header->events.count; i++)
        if (perf_header_tracepoint(header, i) && equal_strings(perf_header_tracepoint(header, i)->name, name))
            return i;
    return NONE;
}

// sched_waking is in the waker's context. sched_wakeup mostly is, and is all that older tools record.
static uint32_t find_wakeups(const struct perf_header *header)
{
    uint32_t event = find_tracepoint(header, "sched:sched_waking");
    return event != NONE ? event : find_tracepoint(header, "sched:sched_wakeup");
}

static bool has_futex_calls(const struct perf_header *header)
{
    return find_tracepoint(header, "syscalls:sys_enter_futex") != NONE &&
           find_tracepoint(header, "syscalls:sys_exit_futex") != NONE;
}

bool perf_check_wait_events(const struct perf_loader *loader, struct error *error)
{
    const struct perf_header *header = &loader->recording.header;
    if (loader->options->waits == WAITS_WITH_LOCKS && !has_futex_calls(header))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: it does not say on which locks threads waited. Record as root with `perflame record "
                       "--sched`, on a kernel that has the tracepoints syscalls:sys_enter_futex and sys_exit_futex",
                       loader->input->name);
    if (loader->options->waits == WAITS_WITH_WAKERS && find_wakeups(header) == NONE)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: it does not say who woke a thread. For --wakers, record as root with `perflame record "
                       "--sched`",
                       loader->input->name);
    return true;
}

static void set_layout(struct event_layout *layouts, const struct perf_header *header, uint32_t event, unsigned tells,
                       const char *subject, const char *detail)
{
    const struct tracepoint *tracepoint = event == NONE ? NULL : perf_header_tracepoint(header, event);
    if (tracepoint)
        layouts[event] =
            (struct event_layout){tells, tracepoint_field(tracepoint, subject), tracepoint_field(tracepoint, detail),
                                  tracepoint_field(tracepoint, "common_pid")};
}

// Returns the layouts, as an array to free().
static struct event_layout *find_layouts(const struct perf_loader *loader)
{
    const struct perf_header *header = &loader->recording.header;
    struct event_layout *layouts = allocate(header->events.count, sizeof *layouts);
    for (uint32_t i = 0; i < header->events.count; i++)
        set_layout(layouts, header, i, TELLS_NOTHING, "", "");
    const struct perf_event *clock = NULL;
    for_each (event, &header->events) {
        if (!perf_event_samples_time(event) || loader->options->waits != WAITS_WITH_WAKERS)
            continue;
        // A hybrid processor has the same event for each kind of core.
        clock = clock ? clock : event;
        if (event->type == clock->type && (uint32_t)event->config == (uint32_t)clock->config)
            layouts[event - header->events.items].tells = TELLS_RUNNING;
    }
    set_layout(layouts, header, find_wakeups(header), TELLS_WAKEUP, "pid", "common_flags");
    if (has_futex_calls(header)) {
        set_layout(layouts, header, find_tracepoint(header, "syscalls:sys_enter_futex"), TELLS_FUTEX_ENTRY, "uaddr",
                   "op");
        set_layout(layouts, header, find_tracepoint(header, "syscalls:sys_exit_futex"), TELLS_FUTEX_EXIT, "ret", "");
    }
    return layouts;
}

static bool is_futex_wait(uint64_t operation)
{
    uint32_t command = (uint32_t)operation & (uint32_t)FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_WAIT_REQUEUE_PI ||
           command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

static struct wait_event read_event(const struct recording *recording, const struct event_layout *layout,
                                    const struct perf_sample *sample, uint64_t position)
{
    struct wait_event event = {sample->time, position, sample->tid, .kind = WAIT_FUTEX_ENTRY};
    uint64_t subject = trace_field_number(layout->subject, sample->raw, 0);
    uint64_t detail = trace_field_number(layout->detail, sample->raw, 0);
    if (layout->tells == TELLS_RUNNING) {
        uint64_t interval = perf_event_interval(&recording->header.events.items[sample->event]);
        event.kind = WAIT_RUNNING;
        event.weight =
            MIN(interval ? bursts_duration(&recording->bursts, position, interval) : sample->period, UINT32_MAX);
    } else if (layout->tells == TELLS_WAKEUP) {
        event = (struct wait_event){
            sample->time, position, (uint32_t)subject, WAIT_WAKEUP, .waker = sample->tid, cpu_context_of(detail)};
    } else if (layout->tells == TELLS_FUTEX_EXIT) {
        event.kind = WAIT_FUTEX_EXIT;
        event.has_failed = subject != 0;
    } else if (is_futex_wait(detail)) {
        event.futex = subject;
    }
    return event;
}

static void read_chunk(void *context, struct chunk chunk, size_t index, unsigned job)
{
    (void)index;
    struct wait_pass *pass = context;
    const struct recording *recording = &pass->loader->recording;
    struct worker *worker = builder_worker(&pass->loader->builder, job);
    struct perf_stack_reader reader = {.recording = recording,
                                       .ignores_joins = pass->loader->options->joining == JOIN_NONE};
    for (struct record record; chunk_next_record(&chunk, &record);) {
        struct perf_sample source;
        if (record.type != PERF_RECORD_SAMPLE || !perf_sample_read(&recording->header, &record, SAMPLE_WHOLE, &source))
            continue;
        const struct event_layout *layout = &pass->layouts[source.event];
        thread_ids_scan(&pass->ids[job], layout->common_pid, &source);
        if (layout->tells != TELLS_NOTHING)
            vector_push(&pass->events[job], read_event(recording, layout, &source, record.position));
        if (layout->tells == TELLS_RUNNING || (layout->tells == TELLS_WAKEUP && cursor_left(&source.callchain)) ||
            off_cpu_interval_at(&recording->off_cpu, record.position)) {
            struct stack_sample sample;
            perf_stack_read(&reader, &source, recording_moment(recording, &record, &source), &sample);
            worker_add_witness(worker, &sample, record.position);
        }
    }
}

static int compare_events(const void *first, const void *second)
{
    const struct wait_event *a = first, *b = second;
    return a->tid != b->tid     ? COMPARE(a->tid, b->tid)
           : a->time != b->time ? COMPARE(a->time, b->time)
                                : COMPARE(a->position, b->position);
}

// Frees the ids, which are by job.
static void translate_woken_threads(wait_event_vector *events, struct thread_ids *ids, unsigned jobs)
{
    CLEANUP(thread_ids_free) struct thread_ids all = {0};
    for (unsigned job = 0; job < jobs; job++) {
        thread_ids_merge(&all, &ids[job]);
        thread_ids_free(&ids[job]);
    }
    for_each (event, events)
        if (event->kind == WAIT_WAKEUP)
            event->tid = thread_ids_translate(&all, event->tid);
}

void perf_collect_wait_events(struct perf_loader *loader, wait_event_vector *events)
{
    unsigned jobs = loader->options->jobs;
    AUTO_FREE struct event_layout *layouts = find_layouts(loader);
    AUTO_FREE wait_event_vector *found = allocate(jobs, sizeof *found);
    AUTO_FREE struct thread_ids *ids = allocate(jobs, sizeof *ids);
    record_source_for_each_chunk(&loader->recording.source, jobs, &loader->options->progress, "following waits",
                                 read_chunk, &(struct wait_pass){loader, layouts, found, ids});
    for (unsigned job = 0; job < jobs; job++) {
        if (found[job].count)
            vector_append(events, found[job].items, found[job].count);
        vector_free(&found[job]);
    }
    translate_woken_threads(events, ids, jobs);
    vector_sort(events, compare_events);
}
