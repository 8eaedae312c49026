#include "formats/perf/scheduler.h"

// In common_flags.
enum { FLAG_INTERRUPT = 0x08, FLAG_SOFT_INTERRUPT = 0x10, FLAG_NMI = 0x40 };

// In prev_state. Every kernel marks preemption somewhere above these.
enum { STATES_ASLEEP = 0xff, STATES_DEAD = 0x30 };

static const struct role {
    const char *name;
    enum scheduler_kind kind;
    enum cpu_context context;
    const char *subject; // the field that says which thread or interrupt
} roles[] = {
    {"sched:sched_switch", SCHEDULER_OUT, IN_THREAD, "prev_pid"},
    {"sched:sched_waking", SCHEDULER_WAKING, IN_THREAD, "pid"},
    {"sched:sched_wakeup", SCHEDULER_WOKEN, IN_THREAD, "pid"},
    {"sched:sched_wakeup_new", SCHEDULER_WAKE_NEW, IN_THREAD, "pid"},
    {"sched:sched_process_exit", SCHEDULER_EXIT, IN_THREAD, "pid"},
    {"irq:irq_handler_entry", SCHEDULER_INTERRUPT, IN_INTERRUPT, "irq"},
    {"irq:irq_handler_exit", SCHEDULER_INTERRUPT_END, IN_INTERRUPT, "irq"},
    {"irq:softirq_entry", SCHEDULER_INTERRUPT, IN_SOFT_INTERRUPT, "vec"},
    {"irq:softirq_exit", SCHEDULER_INTERRUPT_END, IN_SOFT_INTERRUPT, "vec"},
};

// x86 has a pair of tracepoints for each of its own interrupts, such as irq_vectors:local_timer_entry.
#define VECTOR_PREFIX "irq_vectors:"
static const struct role vector_entry = {"_entry", SCHEDULER_INTERRUPT, IN_INTERRUPT, "vector"},
                         vector_exit = {"_exit", SCHEDULER_INTERRUPT_END, IN_INTERRUPT, "vector"};

static const char *const soft_interrupts[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                              "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

struct scheduler_layout {
    const struct role *role; // or NULL
    const char *name;
    const struct trace_field *subject, *flags, *state, *next, *label, *common_pid; // NULL when absent
};

enum cpu_context cpu_context_of(uint64_t flags)
{
    return flags & (FLAG_INTERRUPT | FLAG_NMI) ? IN_INTERRUPT
           : flags & FLAG_SOFT_INTERRUPT       ? IN_SOFT_INTERRUPT
                                               : IN_THREAD;
}

bool state_is_runnable(uint64_t state)
{
    return !(state & STATES_ASLEEP);
}

static const struct role *role_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (equal_strings(name, roles[i].name))
            return &roles[i];
    if (!starts_with(name, VECTOR_PREFIX))
        return NULL;
    return ends_with(name, vector_entry.name) ? &vector_entry : ends_with(name, vector_exit.name) ? &vector_exit : NULL;
}

static const struct scheduler_layout *layout_of(struct scheduler *scheduler, const struct perf_header *header,
                                                uint32_t event)
{
    for (size_t i = scheduler->layouts.count; i <= event; i++) {
        const struct tracepoint *tracepoint = perf_header_tracepoint(header, (uint32_t)i);
        struct scheduler_layout layout = {.role = tracepoint ? role_of(tracepoint->name) : NULL};
        if (layout.role)
            layout = (struct scheduler_layout){layout.role,
                                               tracepoint->name,
                                               tracepoint_field(tracepoint, layout.role->subject),
                                               tracepoint_field(tracepoint, "common_flags"),
                                               tracepoint_field(tracepoint, "prev_state"),
                                               tracepoint_field(tracepoint, "next_pid"),
                                               tracepoint_field(tracepoint, "name"),
                                               tracepoint_field(tracepoint, "common_pid")};
        vector_push(&scheduler->layouts, layout);
    }
    return &scheduler->layouts.items[event];
}

static struct scheduled_thread *meet_thread(struct scheduler *scheduler, uint32_t pid, uint32_t tid)
{
    struct scheduled_thread *thread = table_entry(&scheduler->threads, &tid);
    thread->pid = pid == NONE ? thread->pid : pid;
    return thread;
}

static void see_running(struct scheduler *scheduler, const struct perf_sample *sample)
{
    struct scheduled_thread *thread = meet_thread(scheduler, sample->pid, sample->tid);
    if (sample->time && (!thread->first_seen || sample->time < thread->first_seen)) {
        thread->first_seen = sample->time;
        thread->first_cpu = sample->cpu;
    }
}

static uint32_t name_interrupt(struct scheduler *scheduler, const struct scheduler_layout *layout, uint32_t number,
                               struct cursor raw)
{
    AUTO_FREE text_buffer name = {0};
    if (layout->role == &vector_entry) {
        text_add(&name, layout->name + strlen(VECTOR_PREFIX));
        text_cut(&name, name.count - strlen("_entry"));
    } else if (layout->role->context == IN_INTERRUPT) {
        text_format(&name, "irq %u ", number);
        trace_field_add_text(layout->label, raw, &name);
    } else if (number < COUNT_OF(soft_interrupts)) {
        text_format(&name, "softirq %s", soft_interrupts[number]);
    } else {
        text_format(&name, "softirq %u", number);
    }
    return intern_string(&scheduler->names, name.items);
}

static void add_switch(struct scheduler *scheduler, const struct scheduler_layout *layout, struct scheduler_event out,
                       struct cursor raw)
{
    uint64_t state = trace_field_number(layout->state, raw, 0);
    struct scheduler_event exit = out, in = out;
    exit.kind = SCHEDULER_EXIT;
    in.kind = SCHEDULER_IN;
    in.tid = (uint32_t)trace_field_number(layout->next, raw, NONE);
    out.preempted = state_is_runnable(state);
    if (state & STATES_DEAD)
        vector_push(&scheduler->events, exit);
    vector_push(&scheduler->events, out);
    vector_push(&scheduler->events, in);
    scheduler->has_switches = true;
}

static void scan_sample(struct scheduler *scheduler, const struct perf_header *header, const struct record *record)
{
    struct perf_sample sample;
    if (!perf_sample_read(header, record, SAMPLE_WHOLE, &sample) || sample.time >= INT64_MAX)
        return;
    const struct scheduler_layout *layout = layout_of(scheduler, header, sample.event);
    const struct role *role = layout->role;
    // The kernel also hands a wake-up to the events of the woken thread, though the waker is not followed.
    if (!role || role->kind < SCHEDULER_WAKE_NEW || role->kind > SCHEDULER_WOKEN)
        see_running(scheduler, &sample);
    uint32_t subject = (uint32_t)trace_field_number(layout->subject, sample.raw, NONE);
    if (!role || subject == NONE)
        return;
    struct scheduler_event event = {sample.time,
                                    subject,
                                    sample.cpu,
                                    sample.tid,
                                    .kind = (uint8_t)role->kind,
                                    .has_global_tid = role->context == IN_THREAD};
    thread_ids_scan(&scheduler->ids, layout->common_pid, &sample);
    if (role->kind == SCHEDULER_OUT) {
        add_switch(scheduler, layout, event, sample.raw);
        return;
    }
    event.context = (uint8_t)cpu_context_of(trace_field_number(layout->flags, sample.raw, 0));
    if (role->context != IN_THREAD) {
        event.context = (uint8_t)role->context;
        event.tid = sample.tid;
        event.other = role->kind == SCHEDULER_INTERRUPT ? name_interrupt(scheduler, layout, subject, sample.raw) : 0;
    }
    scheduler->has_waking |= role->kind == SCHEDULER_WAKING;
    vector_push(&scheduler->events, event);
}

void scheduler_scan(struct scheduler *scheduler, const struct perf_header *header, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        scan_sample(scheduler, header, record);
        return;
    }
    struct perf_sample trailer;
    perf_sample_read_trailer(header, record, &trailer);
    struct scheduler_event event = {.time = trailer.time, .tid = trailer.tid, .cpu = trailer.cpu};
    struct cursor body = record->body;
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        event.kind = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SCHEDULER_OUT : SCHEDULER_IN;
        event.is_record = scheduler->has_switches = scheduler->has_switch_records = true;
        event.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        meet_thread(scheduler, trailer.pid, trailer.tid);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        event.kind = record->type == PERF_RECORD_FORK ? SCHEDULER_FORK : SCHEDULER_EXIT;
        uint32_t pid = read_u32(&body);
        cursor_skip(&body, 4); // the parent
        event.tid = read_u32(&body);
        meet_thread(scheduler, pid, event.tid);
    } else {
        if (record->type == PERF_RECORD_COMM) {
            uint32_t pid = read_u32(&body);
            meet_thread(scheduler, pid, read_u32(&body));
            if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
                see_running(scheduler, &trailer);
        }
        return;
    }
    if (event.time) // else perf made it up, for a thread that already ran
        vector_push(&scheduler->events, event);
}

static int compare_events(const void *first, const void *second)
{
    const struct scheduler_event *a = first, *b = second;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->kind != b->kind ? COMPARE(a->kind, b->kind)
           : a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu)
                              : COMPARE(a->tid, b->tid);
}

void scheduler_finish(struct scheduler *scheduler)
{
    for_each (event, &scheduler->events) {
        if (!event->has_global_tid)
            continue;
        event->tid = thread_ids_translate(&scheduler->ids, event->tid);
        if (event->kind == SCHEDULER_OUT && event->tid != NONE)
            meet_thread(scheduler, NONE, event->tid);
    }
    if (scheduler->ids.differ)
        vector_keep_if(event, &scheduler->events, event->tid != NONE);
    for_each (thread, &scheduler->threads)
        if (thread->first_seen && scheduler->has_switches)
            vector_push(&scheduler->events, (struct scheduler_event){thread->first_seen, thread->tid, thread->first_cpu,
                                                                     .kind = SCHEDULER_SEEN});
    vector_sort(&scheduler->events, compare_events);
}

void scheduler_free(struct scheduler *scheduler)
{
    vector_free(&scheduler->events);
    table_free(&scheduler->threads);
    string_table_free(&scheduler->names);
    thread_ids_free(&scheduler->ids);
    vector_free(&scheduler->layouts);
}
