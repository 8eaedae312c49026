#include "formats/perf/load/waits.h"

#include "analysis/wakers.h"
#include "base/sort.h"
#include "formats/perf/load/schedule.h"
#include "process/data_symbol.h"

#include <inttypes.h>

struct known_lock {
    struct lock_key {
        uint64_t address, space;
    } key;
    uint32_t marker;
    bool has_name;
};

// Nanoseconds. A wake-up may come this long before the switch that it undoes, and an exit may well take this long.
enum { LONGEST_WAKEUP_RACE = 100 * 1000, USUAL_EXIT_TIME = 10 * 1000 * 1000 };

// What a stack tells of its wait.
enum wait_cause { CAUSE_OTHER, CAUSE_CHILD, CAUSE_JOIN, CAUSE_FUTEX_PAIR };

struct known_cause {
    uint32_t stack;
    enum wait_cause cause;
};

struct task_exit {
    uint64_t time;
    uint32_t tid;
};

// The children or the threads of one process.
struct awaitable_tasks {
    struct awaiter {
        uint32_t pid, cause;
    } key;
    VECTOR(struct task_exit) exits; // by time
};

struct history_builder {
    struct perf_loader *loader;
    VECTOR(struct witness) witnesses; // by position
    TABLE(struct awaitable_tasks) awaitable;
    TABLE(struct known_cause) causes;
    TABLE(struct known_lock) locks;
    thread_histories histories;
    text_buffer text;
};

static void history_builder_free(struct history_builder *builder)
{
    vector_free(&builder->witnesses);
    for_each (tasks, &builder->awaitable)
        vector_free(&tasks->exits);
    table_free(&builder->awaitable);
    table_free(&builder->causes);
    table_free(&builder->locks);
    thread_histories_free(&builder->histories);
    vector_free(&builder->text);
}

// Returns one with an empty stack if the record had none.
static struct witness witness_at(const struct history_builder *builder, uint64_t position)
{
    const struct witness *all = builder->witnesses.items;
    size_t index = count_below(all, builder->witnesses.count, sizeof *all, position);
    return index < builder->witnesses.count && all[index].tag == position ? all[index] : (struct witness){0};
}

static enum wait_cause find_cause(const struct profile *profile, uint32_t stack)
{
    for (; stack != EMPTY_STACK; stack = stack_at(&profile->stacks, stack).caller) {
        const struct frame *frame = profile_top_frame(profile, stack);
        const char *name = profile_text(profile, frame->name);
        if (frame->kind == FRAME_KERNEL && equal_strings(name, "do_wait"))
            return CAUSE_CHILD;
        if (!strstr(name, "pthread_"))
            continue;
        if (strstr(name, "pthread_cond_") || strstr(name, "pthread_rwlock_"))
            return CAUSE_FUTEX_PAIR;
        return strstr(name, "join") ? CAUSE_JOIN : CAUSE_OTHER;
    }
    return CAUSE_OTHER;
}

static enum wait_cause cause_of(struct history_builder *builder, const struct thread_wait *wait)
{
    size_t count = builder->causes.count;
    struct known_cause *known = table_entry(&builder->causes, &wait->stack);
    if (builder->causes.count > count)
        known->cause = find_cause(builder->loader->profile, wait->stack);
    return known->cause;
}

static void set_lock(struct history_builder *builder, struct thread_wait *wait, uint64_t address)
{
    struct perf_loader *loader = builder->loader;
    // glibc's condition variables and rwlocks each use both halves of eight bytes as futexes.
    if (cause_of(builder, wait) == CAUSE_FUTEX_PAIR)
        address -= address % sizeof(uint64_t);
    uint32_t space = tasks_space_at(&loader->recording.tasks, wait->pid, wait->start);
    size_t known = builder->locks.count;
    struct known_lock *lock = table_entry(&builder->locks, (&(struct lock_key){address, space}));
    if (builder->locks.count > known) {
        text_cut(&builder->text, 0);
        text_add(&builder->text, LOCK_PREFIX);
        lock->has_name = add_data_symbol(&builder->text, &loader->module_map, space, address);
        if (!lock->has_name)
            text_format(&builder->text, "0x%" PRIx64, address);
        text_add(&builder->text, "]");
        lock->marker = profile_marker(loader->profile, builder->text.items);
    }
    wait->lock = lock->marker;
    wait->lock_has_name = lock->has_name;
}

// A packet on loopback or a veth is received in a softirq, which the sender runs as soon as it has queued the packet.
// Any other softirq has nothing to do with the thread that it interrupts.
static bool is_local_delivery(const struct profile *profile, uint32_t stack)
{
    bool is_receiving = false;
    for (; stack != EMPTY_STACK; stack = stack_at(&profile->stacks, stack).caller) {
        const struct frame *frame = profile_top_frame(profile, stack);
        const char *name = profile_text(profile, frame->name);
        if (frame->kind != FRAME_KERNEL || strstr(name, "irq_exit"))
            return false;
        if (is_receiving && starts_with(name, "__dev_queue_xmit"))
            return true;
        is_receiving |= equal_strings(name, "process_backlog");
    }
    return false;
}

// Returns the comm interval that began with the thread's fork, or NULL if the thread is older than the recording.
static const struct comm_interval *first_comm(const struct tasks *tasks, uint32_t tid, uint64_t time)
{
    for (uint32_t number; (number = tasks_comm_at(tasks, tid, time)) != NONE;) {
        const struct comm_interval *comm = &tasks->comms.items[number];
        if (comm->parent != NONE)
            return comm;
        if (!comm->start || comm->start > time)
            break;
        time = comm->start - 1;
    }
    return NULL;
}

static uint32_t waker_marker(struct history_builder *builder, const char *name)
{
    text_cut(&builder->text, 0);
    text_format(&builder->text, WAKER_PREFIX "%s]", name);
    return profile_marker(builder->loader->profile, builder->text.items);
}

static void set_waking_thread(struct history_builder *builder, struct thread_wait *wait, uint32_t tid, uint64_t time)
{
    const struct tasks *tasks = &builder->loader->recording.tasks;
    const struct comm_interval *first = first_comm(tasks, tid, time);
    struct short_text spare;
    wait->waker_marker = waker_marker(builder, tasks_comm_name(tasks, tasks_comm_at(tasks, tid, time), tid, &spare));
    wait->waker = tid;
    wait->waker_known_from = first ? first->start : 0;
    wait->waker_known_until = time;
}

static void set_waker(struct history_builder *builder, struct thread_wait *wait, const struct wait_event *wakeup)
{
    uint32_t stack = witness_at(builder, wakeup->position).stack;
    wait->woken = MAX(wakeup->time, wait->start);
    if (wakeup->context == IN_THREAD ||
        (wakeup->context == IN_SOFT_INTERRUPT && is_local_delivery(builder->loader->profile, stack))) {
        set_waking_thread(builder, wait, wakeup->waker, wakeup->time);
        wait->waking_stack = stack;
    } else {
        wait->waker_marker = waker_marker(builder, wakeup->context == IN_SOFT_INTERRUPT ? "a softirq" : "an interrupt");
    }
}

// A task loses its own events before it wakes whoever waits for its end. Its waker is known all the same if just one
// such task ended during the wait, and nothing suggests that a timer or a signal ended the wait instead.
static void find_exiting_waker(struct history_builder *builder, struct thread_wait *wait, bool futex_was_woken)
{
    enum wait_cause cause = cause_of(builder, wait);
    uint32_t number = table_find(&builder->awaitable, (&(struct awaiter){wait->pid, cause}));
    if (number == NONE || (cause == CAUSE_JOIN && !futex_was_woken))
        return;
    const struct task_exit *exits = builder->awaitable.items[number].exits.items;
    size_t count = builder->awaitable.items[number].exits.count;
    size_t first = count_below(exits, count, sizeof *exits, wait->start);
    if (count_up_to(exits, count, sizeof *exits, wait->end) != first + 1 || exits[first].tid == wait->tid)
        return;
    uint64_t time = exits[first].time;
    if (cause == CAUSE_JOIN || wait->end - time <= MAX(time - wait->start, (uint64_t)USUAL_EXIT_TIME))
        set_waking_thread(builder, wait, exits[first].tid, time);
}

static void list_exits(struct history_builder *builder)
{
    const struct tasks *tasks = &builder->loader->recording.tasks;
    for_each (comm, &tasks->comms) {
        bool is_thread = comm->pid != comm->tid;
        const struct comm_interval *first = comm->exited ? first_comm(tasks, comm->tid, comm->start) : NULL;
        if (!comm->exited || (!is_thread && !first))
            continue;
        struct awaiter key = {is_thread ? comm->pid : first->parent_pid, is_thread ? CAUSE_JOIN : CAUSE_CHILD};
        struct awaitable_tasks *awaitable = table_entry(&builder->awaitable, &key);
        vector_push(&awaitable->exits, (struct task_exit){comm->end, comm->tid});
    }
    for_each (awaitable, &builder->awaitable)
        vector_sort_by_number(&awaitable->exits);
}

static void add_waits(struct history_builder *builder)
{
    struct profile *profile = builder->loader->profile;
    uint32_t no_stack = stack_push(&profile->stacks, EMPTY_STACK, profile_marker(profile, NO_STACK_NAME));
    for_each (interval, &builder->loader->recording.off_cpu.intervals) {
        struct witness witness = witness_at(builder, interval->position);
        uint64_t end = interval->start + interval->duration;
        struct thread_wait wait = {
            .start = interval->start,
            .end = end,
            .woken = interval->preempted ? interval->start : end,
            .pid = interval->pid,
            .tid = interval->tid,
            .cpu = witness.stack ? witness.cpu : NONE,
            .stack = witness.stack ? witness.stack : no_stack,
            .stack_end = witness.stack ? witness.end : STACK_ABSENT,
            .lock = NONE,
            .waker_marker = NONE,
            .waker = NONE,
        };
        struct thread_history *owner = table_entry(&builder->histories, &interval->tid);
        vector_push(&owner->waits, wait);
    }
    for_each (owner, &builder->histories)
        vector_sort_by_number(&owner->waits);
}

static bool is_futex_call(const struct wait_event *event)
{
    return event->kind == WAIT_FUTEX_ENTRY || event->kind == WAIT_FUTEX_EXIT;
}

// Takes the events of one thread.
static void explain_waits(struct history_builder *builder, struct thread_history *owner, const struct wait_event *event,
                          const struct wait_event *end)
{
    uint64_t futex = 0;
    const struct wait_event *next_call = event;
    for_each (wait, &owner->waits) {
        for (; next_call < end && (!is_futex_call(next_call) || next_call->time <= wait->start); next_call++)
            if (is_futex_call(next_call))
                futex = next_call->kind == WAIT_FUTEX_ENTRY ? next_call->futex : 0;
        // A waker on another CPU may be quicker than the switch, so a wake-up just before it counts if no other
        // follows. Any earlier one kept the thread from sleeping at all.
        const struct wait_event *wakeup = NULL;
        for (; event < end && event->time <= wait->end; event++) {
            bool is_open = !wakeup || wakeup->time < wait->start;
            if (is_open && event->kind == WAIT_WAKEUP && event->time + LONGEST_WAKEUP_RACE >= wait->start)
                wakeup = event;
            else if (is_open && is_futex_call(event) && event->time <= wait->start)
                wakeup = NULL;
        }
        if (wait->woken == wait->start) // It was preempted.
            continue;
        bool has_exit = futex && next_call < end && next_call->kind == WAIT_FUTEX_EXIT;
        if (futex)
            set_lock(builder, wait, futex);
        // If the call's exit was lost, the waits that follow may be for anything.
        futex = has_exit ? futex : 0;
        if (wakeup)
            set_waker(builder, wait, wakeup);
        else
            find_exiting_waker(builder, wait, has_exit && !next_call->has_failed);
    }
}

static void build_histories(struct history_builder *builder, const wait_event_vector *events)
{
    struct perf_loader *loader = builder->loader;
    for (unsigned job = 0; job < loader->options->jobs; job++) {
        for_each (witness, &loader->builder.workers[job].witnesses)
            vector_push(&builder->witnesses, *witness);
        vector_free(&loader->builder.workers[job].witnesses);
    }
    vector_sort_by_number(&builder->witnesses);
    add_waits(builder);
    list_exits(builder);
    AUTO_FREE bool *has_events = allocate(builder->histories.count, sizeof *has_events);
    for (size_t start = 0, end = 0; start < events->count; start = end) {
        while (end < events->count && events->items[end].tid == events->items[start].tid)
            end++;
        uint32_t number = table_find(&builder->histories, &events->items[start].tid);
        if (number == NONE)
            continue;
        has_events[number] = true;
        explain_waits(builder, &builder->histories.items[number], events->items + start, events->items + end);
    }
    const struct wait_event none = {0};
    for (size_t i = 0; i < builder->histories.count; i++)
        if (!has_events[i])
            explain_waits(builder, &builder->histories.items[i], &none, &none);
    for_each (event, events) {
        if (event->kind != WAIT_RUNNING || event->tid == NONE)
            continue;
        struct thread_history *owner = table_entry(&builder->histories, &event->tid);
        vector_push(&owner->samples,
                    (struct running_sample){event->time, event->weight, witness_at(builder, event->position).stack});
    }
}

static void choose_waits(struct perf_loader *loader, const thread_histories *histories, chosen_waits *chosen)
{
    for_each (owner, histories) {
        for_each (wait, &owner->waits) {
            uint64_t start = wait->start, length = wait->end - wait->start;
            if (!cut_to_range(loader->builder.context.times, &start, &length) ||
                !time_is_selected(&loader->builder.context, wait->tid, start, wait->cpu))
                continue;
            uint32_t thread = perf_selected_thread(loader, wait->pid, wait->tid, wait->start);
            if (thread != NONE)
                vector_push(chosen, (struct chosen_wait){wait, start, start + length, thread});
        }
    }
}

static void note_missing_wakers(struct perf_loader *loader, const thread_histories *histories,
                                const chosen_waits *waits)
{
    uint64_t all = 0, unknown = 0;
    for_each (chosen, waits) {
        const struct thread_wait *wait = chosen->wait;
        bool is_known =
            wait->waker_marker != NONE && (wait->waker == NONE || table_find(histories, &wait->waker) != NONE);
        all += chosen->end - chosen->start;
        unknown += is_known || wait->woken == wait->start ? 0 : chosen->end - chosen->start;
    }
    if (unknown > all / 10)
        profile_note(loader->profile, NOTE_NOTICE, "%s: %s of the time off the CPU has no recorded waker%s",
                     loader->input->name, as_percentage(unknown, all).text,
                     loader->recording.header.follows_threads
                         ? ". Wake-ups by timers, devices and other programs need `perflame record --sched -a`"
                         : "");
}

bool perf_add_waits(struct perf_loader *loader, const wait_event_vector *events, struct error *error)
{
    CLEANUP(history_builder_free) struct history_builder builder = {.loader = loader};
    AUTO_FREE chosen_waits chosen = {0};
    build_histories(&builder, events);
    choose_waits(loader, &builder.histories, &chosen);
    struct wait_output output = {loader->profile, (uint16_t)loader->off_cpu.event, loader->builder.context.keeps_times};
    if (loader->options->waits == WAITS_WITH_WAKERS) {
        if (!add_waits_with_wakers(output, &chosen, &builder.histories))
            profile_note(loader->profile, NOTE_NOTICE,
                         "%s: many threads waited through the same work, so the shares above their longest waits are "
                         "estimates. For exact ones, keep fewer waits with --tid or --time",
                         loader->input->name);
        note_missing_wakers(loader, &builder.histories, &chosen);
        return true;
    }
    add_waits_with_locks(output, &chosen);
    return loader->profile->samples.count || !chosen.count ||
           fail_as(error, ERROR_NO_SAMPLES,
                   "%s: none of its %s waits is for a lock. `perflame report --clock off-cpu` shows where they were",
                   loader->input->name, with_commas(chosen.count).text);
}
