#include "formats/perf/load/schedule.h"

enum { UNKNOWN = -1 };

struct thread_state {
    int doing; // an enum activity_kind, or UNKNOWN
    uint64_t since;
    uint32_t cpu;    // on which it runs, or last ran
    uint64_t exited; // when; it may still run for a while
    bool is_met;     // the recording has shown something of it
    // A tracepoint has told of a switch, and the record of that is still to come.
    bool awaits_out, awaits_in;
};

struct cpu_state {
    uint32_t cpu, tid;
    struct open_interrupt {
        uint64_t since;
        uint32_t name;
    } interrupts[IN_INTERRUPT + 1]; // by context
};

struct follower {
    struct session *session;
    const struct scheduler *scheduler;
    struct thread_state *threads; // numbered as the scheduler's
    TABLE(struct cpu_state) cpus;
    uint64_t first, last;
    uint64_t switches, unseen_switches;
};

uint32_t selected_thread_at(struct session *session, uint32_t pid, uint32_t tid, uint64_t time)
{
    struct thread_key key = thread_key_at(&session->recording.tasks, pid, tid, time);
    return thread_is_selected(&session->builder.context, key) ? thread_intern(&session->builder.context, key) : NONE;
}

// NULL for the idle task, and for a thread that was not recorded.
static struct thread_state *state_of(const struct follower *follower, uint32_t tid)
{
    uint32_t number = tid && tid != NONE ? table_find(&follower->scheduler->threads, &tid) : NONE;
    return number == NONE ? NULL : &follower->threads[number];
}

static uint32_t pid_of(const struct follower *follower, uint32_t tid)
{
    uint32_t number = table_find(&follower->scheduler->threads, &tid);
    uint32_t pid = number == NONE ? 0 : follower->scheduler->threads.items[number].pid;
    return pid ? pid : tid;
}

// Cuts it to the times that are wanted, and fails if nothing is left.
static bool select_activity(const struct session *session, struct activity *activity, uint32_t cpu)
{
    activity->start = MAX(activity->start, session->builder.context.times.first);
    if (activity->end > session->builder.context.times.last && activity->kind == ACTIVITY_BLOCKED) {
        activity->waker = NONE;
        activity->name = 0;
    }
    activity->end = MIN(activity->end, session->builder.context.times.last);
    return activity->start < activity->end && ranges_hold(&session->options->selection.cpus, cpu);
}

// Ends what the thread is doing. A thread that takes another name becomes another of the profile's.
static void end_activity(struct follower *follower, uint32_t tid, uint64_t time, uint32_t waker, uint32_t name)
{
    struct session *session = follower->session;
    const struct tasks *tasks = &session->recording.tasks;
    struct thread_state *state = state_of(follower, tid);
    struct activity rest = {state->since,
                            time,
                            NONE,
                            state->doing == ACTIVITY_RUNNING ? state->cpu : NONE,
                            waker,
                            name,
                            (enum activity_kind)state->doing};
    bool is_wanted = state->doing != UNKNOWN && select_activity(session, &rest, state->cpu);
    state->doing = UNKNOWN;
    while (is_wanted && rest.start < rest.end) {
        struct activity part = rest;
        uint32_t comm = tasks_comm_at(tasks, tid, rest.start);
        uint64_t renamed = comm == NONE || tasks->comms.items[comm].exited ? 0 : tasks->comms.items[comm].end;
        if (renamed > rest.start && renamed < rest.end)
            part = (struct activity){rest.start, renamed, NONE, rest.cpu, NONE, 0, rest.kind};
        part.thread = selected_thread_at(session, pid_of(follower, tid), tid, rest.start);
        if (part.thread != NONE)
            vector_push(&session->profile->timeline.schedule, part);
        rest.start = part.end;
    }
}

static void begin(struct thread_state *state, enum activity_kind kind, uint64_t time)
{
    state->doing = (int)kind;
    state->since = time;
}

// For a thread whose next event is missing. Only an exit tells for how long it went on.
static void lose_track(struct follower *follower, uint32_t tid)
{
    struct thread_state *state = state_of(follower, tid);
    if (state->exited && state->doing == ACTIVITY_RUNNING)
        end_activity(follower, tid, state->exited, NONE, 0);
    follower->unseen_switches += state->doing != UNKNOWN && !state->exited;
    state->doing = UNKNOWN;
}

// Whoever still seems to run there has left unseen.
static void take_cpu(struct follower *follower, uint32_t number, uint32_t tid)
{
    struct cpu_state *cpu = table_entry(&follower->cpus, &number);
    const struct thread_state *before = state_of(follower, cpu->tid);
    if (number != NONE && cpu->tid != tid && before && before->doing == ACTIVITY_RUNNING && before->cpu == number)
        lose_track(follower, cpu->tid);
    cpu->tid = tid;
}

static void switch_in(struct follower *follower, struct thread_state *state, const struct scheduler_event *event)
{
    if (state->doing == ACTIVITY_RUNNING)
        lose_track(follower, event->tid);
    state->cpu = state->doing == ACTIVITY_WAITING ? event->cpu : state->cpu;
    end_activity(follower, event->tid, event->time, NONE, 0);
    state->cpu = event->cpu;
    begin(state, ACTIVITY_RUNNING, event->time);
}

static void switch_out(struct follower *follower, struct thread_state *state, const struct scheduler_event *event)
{
    // Tracepoints always tell the CPU, and the switch records beside them may not.
    if (state->doing == ACTIVITY_RUNNING && state->cpu == NONE)
        state->cpu = event->cpu;
    if (state->doing != ACTIVITY_RUNNING || (state->cpu != event->cpu && event->cpu != NONE))
        lose_track(follower, event->tid);
    end_activity(follower, event->tid, event->time, NONE, 0);
    state->cpu = event->cpu;
    begin(state, event->preempted ? ACTIVITY_WAITING : ACTIVITY_BLOCKED, event->time);
}

static void follow_switch(struct follower *follower, struct thread_state *state, const struct scheduler_event *event)
{
    bool is_out = event->kind == SCHEDULER_OUT;
    if (state) {
        bool is_repeat = event->is_record && (is_out ? state->awaits_out : state->awaits_in);
        state->awaits_out = !event->is_record && is_out;
        state->awaits_in = !event->is_record && !is_out;
        if (is_repeat)
            return;
        follower->switches += is_out;
        (is_out ? switch_out : switch_in)(follower, state, event);
    }
    // A record of leaving comes after the tracepoint has given the CPU to the next thread.
    if (!is_out || !event->is_record)
        take_cpu(follower, event->cpu, event->tid);
}

static void wake(struct follower *follower, struct thread_state *state, const struct scheduler_event *event)
{
    if (!state->is_met) {
        state->cpu = event->cpu;
        begin(state, ACTIVITY_BLOCKED, follower->first);
    }
    if (state->doing != ACTIVITY_BLOCKED)
        return;
    struct session *session = follower->session;
    uint32_t waker = NONE, name = 0;
    // Where wakers have their own event, this one's context is just whatever the woken thread's CPU was doing.
    bool tells_waker = event->kind == SCHEDULER_WAKING || !follower->scheduler->has_waking;
    if (tells_waker && event->context != IN_THREAD) {
        struct open_interrupt open = table_entry(&follower->cpus, &event->cpu)->interrupts[event->context];
        name = open.since ? open.name
                          : profile_string(session->profile, event->context == IN_INTERRUPT ? "interrupt" : "softirq");
    } else if (tells_waker && event->other && event->other != NONE) {
        waker = thread_intern(
            &session->builder.context,
            thread_key_at(&session->recording.tasks, pid_of(follower, event->other), event->other, event->time));
    }
    end_activity(follower, event->tid, event->time, waker, name);
    begin(state, ACTIVITY_WAITING, event->time);
}

static void follow_interrupt(struct follower *follower, const struct scheduler_event *event)
{
    struct session *session = follower->session;
    struct open_interrupt *open = &table_entry(&follower->cpus, &event->cpu)->interrupts[event->context];
    if (event->kind == SCHEDULER_INTERRUPT) {
        const char *name = string_at(&follower->scheduler->names, event->other);
        *open = (struct open_interrupt){event->time, profile_string(session->profile, name)};
        return;
    }
    enum activity_kind kind = event->context == IN_INTERRUPT ? ACTIVITY_INTERRUPT : ACTIVITY_SOFT_INTERRUPT;
    struct activity activity = {open->since, event->time, NONE, event->cpu, NONE, open->name, kind};
    if (open->since && select_activity(session, &activity, event->cpu) &&
        thread_is_selected(
            &session->builder.context,
            thread_key_at(&session->recording.tasks, pid_of(follower, event->tid), event->tid, event->time)))
        vector_push(&session->profile->timeline.schedule, activity);
    open->since = 0;
}

static void follow_thread(struct follower *follower, struct thread_state *state, const struct scheduler_event *event)
{
    if (event->kind == SCHEDULER_FORK || event->kind == SCHEDULER_WAKE_NEW) {
        if (state->exited)
            lose_track(follower, event->tid); // the tid is used again
        *state = (struct thread_state){.doing = ACTIVITY_WAITING, .since = event->time, .cpu = event->cpu};
    } else if (event->kind == SCHEDULER_EXIT) {
        state->exited = event->time;
    } else if (event->kind != SCHEDULER_SEEN) {
        wake(follower, state, event);
    } else if (!state->is_met) {
        switch_in(follower, state, event);
        take_cpu(follower, event->cpu, event->tid);
    }
}

// perf's CTF does not say whether threads or whole CPUs were recorded, but its gaps do.
static bool misses_many_switches(const struct follower *follower)
{
    enum { USUAL_GAPS = 4 };
    return !follower->scheduler->has_switch_records && follower->unseen_switches > USUAL_GAPS + follower->switches / 20;
}

static void warn_of_gaps(const struct follower *follower)
{
    const struct session *session = follower->session;
    bool lacks_returns = !follower->scheduler->has_switch_records && session->recording.header.follows_threads;
    if (follower->unseen_switches && (lacks_returns || session->recording.lost_samples))
        profile_note(session->profile, NOTE_WARNING, "%s: the schedule has %s gap%s: %s", session->input->name,
                     with_commas(follower->unseen_switches).text, plural(follower->unseen_switches),
                     lacks_returns ? "a thread's own sched_switch does not show when it runs again. Record with "
                                     "--switch-events or -a"
                                   : "events were lost. Record with larger buffers (-m)");
    else if (misses_many_switches(follower))
        profile_note(session->profile, NOTE_WARNING,
                     "%s: the schedule has %s gaps, so its times are far too short. It needs all CPUs (-a), or the "
                     "switch records that `perf data convert` drops and `perflame convert --to ctf` keeps",
                     session->input->name, with_commas(follower->unseen_switches).text);
    else if (follower->unseen_switches)
        profile_note(session->profile, NOTE_NOTICE, "%s: the schedule has %s gap%s, where a switch was not recorded",
                     session->input->name, with_commas(follower->unseen_switches).text,
                     plural(follower->unseen_switches));
}

void add_schedule(struct session *session, const struct scheduler *scheduler)
{
    const struct recording *recording = &session->recording;
    if (!scheduler->events.count)
        return;
    uint64_t first = scheduler->events.items[0].time, last = vector_last(&scheduler->events)->time;
    struct follower follower = {
        .session = session,
        .scheduler = scheduler,
        .threads = allocate(scheduler->threads.count, sizeof *follower.threads),
        .first = recording->first_time ? MIN(recording->first_time, first) : first,
        .last = MAX(recording->last_time, last),
    };
    timeline_cover(&session->profile->timeline, follower.first, follower.last, 0);
    for (size_t i = 0; i < scheduler->threads.count; i++)
        follower.threads[i].doing = UNKNOWN;
    for_each (event, &scheduler->events) {
        struct thread_state *state = scheduler->has_switches ? state_of(&follower, event->tid) : NULL;
        if (event->kind >= SCHEDULER_INTERRUPT_END) {
            follow_interrupt(&follower, event);
            continue;
        }
        if (event->kind >= SCHEDULER_OUT)
            follow_switch(&follower, state, event);
        else if (state)
            follow_thread(&follower, state, event);
        if (state)
            state->is_met = true;
    }
    bool sees_returns =
        scheduler->has_switch_records || !(recording->header.follows_threads || misses_many_switches(&follower));
    for_each (thread, &scheduler->threads) {
        const struct thread_state *state = state_of(&follower, thread->tid);
        if (state && (state->exited || !sees_returns))
            lose_track(&follower, thread->tid);
        else if (state)
            end_activity(&follower, thread->tid, follower.last, NONE, 0);
    }
    warn_of_gaps(&follower);
    free(follower.threads);
    table_free(&follower.cpus);
}
