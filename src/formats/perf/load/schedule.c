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

struct schedule_replay {
    struct perf_loader *loader;
    const struct scheduler *scheduler;
    struct thread_state *threads; // numbered as the scheduler's
    TABLE(struct cpu_state) cpus;
    uint64_t first, last;
    uint64_t switches, unseen_switches;
};

uint32_t perf_selected_thread(struct perf_loader *loader, uint32_t pid, uint32_t tid, uint64_t time)
{
    struct thread_key key = thread_key_at(&loader->recording.tasks, pid, tid, time);
    return thread_is_selected(&loader->builder.context, key) ? thread_intern(&loader->builder.context, key) : NONE;
}

// Returns NULL for the idle task, and for a thread that was not recorded.
static struct thread_state *state_of(const struct schedule_replay *replay, uint32_t tid)
{
    uint32_t number = tid && tid != NONE ? table_find(&replay->scheduler->threads, &tid) : NONE;
    return number == NONE ? NULL : &replay->threads[number];
}

static uint32_t pid_of(const struct schedule_replay *replay, uint32_t tid)
{
    uint32_t number = table_find(&replay->scheduler->threads, &tid);
    uint32_t pid = number == NONE ? 0 : replay->scheduler->threads.items[number].pid;
    return pid ? pid : tid;
}

// Cuts the activity to the times that are wanted. Returns false if nothing is left.
static bool select_activity(const struct perf_loader *loader, struct activity *activity, uint32_t cpu)
{
    activity->start = MAX(activity->start, loader->builder.context.times.first);
    if (activity->end > loader->builder.context.times.last && activity->kind == ACTIVITY_BLOCKED) {
        activity->waker = NONE;
        activity->name = 0;
    }
    activity->end = MIN(activity->end, loader->builder.context.times.last);
    return activity->start < activity->end && ranges_hold(&loader->options->selection.cpus, cpu);
}

// Ends what the thread is doing. A thread that takes another name becomes another of the profile's.
static void end_activity(struct schedule_replay *replay, uint32_t tid, uint64_t time, uint32_t waker, uint32_t name)
{
    struct perf_loader *loader = replay->loader;
    const struct tasks *tasks = &loader->recording.tasks;
    struct thread_state *state = state_of(replay, tid);
    struct activity rest = {state->since,
                            time,
                            NONE,
                            state->doing == ACTIVITY_RUNNING ? state->cpu : NONE,
                            waker,
                            name,
                            (enum activity_kind)state->doing};
    bool is_wanted = state->doing != UNKNOWN && select_activity(loader, &rest, state->cpu);
    state->doing = UNKNOWN;
    while (is_wanted && rest.start < rest.end) {
        struct activity part = rest;
        uint32_t comm = tasks_comm_at(tasks, tid, rest.start);
        uint64_t renamed = comm == NONE || tasks->comms.items[comm].exited ? 0 : tasks->comms.items[comm].end;
        if (renamed > rest.start && renamed < rest.end)
            part = (struct activity){rest.start, renamed, NONE, rest.cpu, NONE, 0, rest.kind};
        part.thread = perf_selected_thread(loader, pid_of(replay, tid), tid, rest.start);
        if (part.thread != NONE)
            vector_push(&loader->profile->timeline.schedule, part);
        rest.start = part.end;
    }
}

static void begin(struct thread_state *state, enum activity_kind kind, uint64_t time)
{
    state->doing = (int)kind;
    state->since = time;
}

// Gives up on a thread whose next event is missing. Only an exit tells for how long it went on.
static void lose_track(struct schedule_replay *replay, uint32_t tid)
{
    struct thread_state *state = state_of(replay, tid);
    if (state->exited && state->doing == ACTIVITY_RUNNING)
        end_activity(replay, tid, state->exited, NONE, 0);
    replay->unseen_switches += state->doing != UNKNOWN && !state->exited;
    state->doing = UNKNOWN;
}

// Gives a CPU to a thread. A thread that still seems to run there has left it unseen.
static void take_cpu(struct schedule_replay *replay, uint32_t number, uint32_t tid)
{
    struct cpu_state *cpu = table_entry(&replay->cpus, &number);
    const struct thread_state *before = state_of(replay, cpu->tid);
    if (number != NONE && cpu->tid != tid && before && before->doing == ACTIVITY_RUNNING && before->cpu == number)
        lose_track(replay, cpu->tid);
    cpu->tid = tid;
}

static void switch_in(struct schedule_replay *replay, struct thread_state *state, const struct scheduler_event *event)
{
    if (state->doing == ACTIVITY_RUNNING)
        lose_track(replay, event->tid);
    state->cpu = state->doing == ACTIVITY_WAITING ? event->cpu : state->cpu;
    end_activity(replay, event->tid, event->time, NONE, 0);
    state->cpu = event->cpu;
    begin(state, ACTIVITY_RUNNING, event->time);
}

static void switch_out(struct schedule_replay *replay, struct thread_state *state, const struct scheduler_event *event)
{
    // Tracepoints always tell the CPU, and the switch records beside them may not.
    if (state->doing == ACTIVITY_RUNNING && state->cpu == NONE)
        state->cpu = event->cpu;
    if (state->doing != ACTIVITY_RUNNING || (state->cpu != event->cpu && event->cpu != NONE))
        lose_track(replay, event->tid);
    end_activity(replay, event->tid, event->time, NONE, 0);
    state->cpu = event->cpu;
    begin(state, event->preempted ? ACTIVITY_WAITING : ACTIVITY_BLOCKED, event->time);
}

static void follow_switch(struct schedule_replay *replay, struct thread_state *state,
                          const struct scheduler_event *event)
{
    bool is_out = event->kind == SCHEDULER_OUT;
    if (state) {
        bool is_repeat = event->is_record && (is_out ? state->awaits_out : state->awaits_in);
        state->awaits_out = !event->is_record && is_out;
        state->awaits_in = !event->is_record && !is_out;
        if (is_repeat)
            return;
        replay->switches += is_out;
        (is_out ? switch_out : switch_in)(replay, state, event);
    }
    // A record of leaving comes after the tracepoint has given the CPU to the next thread.
    if (!is_out || !event->is_record)
        take_cpu(replay, event->cpu, event->tid);
}

static void wake(struct schedule_replay *replay, struct thread_state *state, const struct scheduler_event *event)
{
    if (!state->is_met) {
        state->cpu = event->cpu;
        begin(state, ACTIVITY_BLOCKED, replay->first);
    }
    if (state->doing != ACTIVITY_BLOCKED)
        return;
    struct perf_loader *loader = replay->loader;
    uint32_t waker = NONE, name = 0;
    // Where wakers have their own event, this one's context is just whatever the woken thread's CPU was doing.
    bool tells_waker = event->kind == SCHEDULER_WAKING || !replay->scheduler->has_waking;
    if (tells_waker && event->context != IN_THREAD) {
        struct open_interrupt open = table_entry(&replay->cpus, &event->cpu)->interrupts[event->context];
        name = open.since ? open.name
                          : profile_string(loader->profile, event->context == IN_INTERRUPT ? "interrupt" : "softirq");
    } else if (tells_waker && event->other && event->other != NONE) {
        waker = thread_intern(
            &loader->builder.context,
            thread_key_at(&loader->recording.tasks, pid_of(replay, event->other), event->other, event->time));
    }
    end_activity(replay, event->tid, event->time, waker, name);
    begin(state, ACTIVITY_WAITING, event->time);
}

static void follow_interrupt(struct schedule_replay *replay, const struct scheduler_event *event)
{
    struct perf_loader *loader = replay->loader;
    struct open_interrupt *open = &table_entry(&replay->cpus, &event->cpu)->interrupts[event->context];
    if (event->kind == SCHEDULER_INTERRUPT) {
        const char *name = string_at(&replay->scheduler->names, event->other);
        *open = (struct open_interrupt){event->time, profile_string(loader->profile, name)};
        return;
    }
    enum activity_kind kind = event->context == IN_INTERRUPT ? ACTIVITY_INTERRUPT : ACTIVITY_SOFT_INTERRUPT;
    struct activity activity = {open->since, event->time, NONE, event->cpu, NONE, open->name, kind};
    if (open->since && select_activity(loader, &activity, event->cpu) &&
        thread_is_selected(&loader->builder.context, thread_key_at(&loader->recording.tasks, pid_of(replay, event->tid),
                                                                   event->tid, event->time)))
        vector_push(&loader->profile->timeline.schedule, activity);
    open->since = 0;
}

static void follow_thread(struct schedule_replay *replay, struct thread_state *state,
                          const struct scheduler_event *event)
{
    if (event->kind == SCHEDULER_FORK || event->kind == SCHEDULER_WAKE_NEW) {
        if (state->exited)
            lose_track(replay, event->tid); // the tid is used again
        *state = (struct thread_state){.doing = ACTIVITY_WAITING, .since = event->time, .cpu = event->cpu};
    } else if (event->kind == SCHEDULER_EXIT) {
        state->exited = event->time;
    } else if (event->kind != SCHEDULER_SEEN) {
        wake(replay, state, event);
    } else if (!state->is_met) {
        switch_in(replay, state, event);
        take_cpu(replay, event->cpu, event->tid);
    }
}

// perf's CTF does not say whether threads or whole CPUs were recorded, but its gaps do.
static bool misses_many_switches(const struct schedule_replay *replay)
{
    enum { USUAL_GAPS = 4 };
    return !replay->scheduler->has_switch_records && replay->unseen_switches > USUAL_GAPS + replay->switches / 20;
}

static void warn_of_gaps(const struct schedule_replay *replay)
{
    const struct perf_loader *loader = replay->loader;
    bool lacks_returns = !replay->scheduler->has_switch_records && loader->recording.header.follows_threads;
    if (replay->unseen_switches && (lacks_returns || loader->recording.lost_samples))
        profile_note(loader->profile, NOTE_WARNING, "%s: the schedule has %s gap%s: %s", loader->input->name,
                     with_commas(replay->unseen_switches).text, plural(replay->unseen_switches),
                     lacks_returns ? "a thread's own sched_switch does not show when it runs again. Record with "
                                     "--switch-events or -a"
                                   : "events were lost. Record with larger buffers (-m)");
    else if (misses_many_switches(replay))
        profile_note(loader->profile, NOTE_WARNING,
                     "%s: the schedule has %s gaps, so its times are far too short. It needs all CPUs (-a), or the "
                     "switch records that `perf data convert` drops and `perflame convert --to ctf` keeps",
                     loader->input->name, with_commas(replay->unseen_switches).text);
    else if (replay->unseen_switches)
        profile_note(loader->profile, NOTE_NOTICE, "%s: the schedule has %s gap%s, where a switch was not recorded",
                     loader->input->name, with_commas(replay->unseen_switches).text, plural(replay->unseen_switches));
}

void perf_add_schedule(struct perf_loader *loader, const struct scheduler *scheduler)
{
    const struct recording *recording = &loader->recording;
    if (!scheduler->events.count)
        return;
    uint64_t first = scheduler->events.items[0].time, last = vector_last(&scheduler->events)->time;
    struct schedule_replay replay = {
        .loader = loader,
        .scheduler = scheduler,
        .threads = allocate(scheduler->threads.count, sizeof *replay.threads),
        .first = recording->first_time ? MIN(recording->first_time, first) : first,
        .last = MAX(recording->last_time, last),
    };
    timeline_cover(&loader->profile->timeline, replay.first, replay.last, 0);
    for (size_t i = 0; i < scheduler->threads.count; i++)
        replay.threads[i].doing = UNKNOWN;
    for_each (event, &scheduler->events) {
        struct thread_state *state = scheduler->has_switches ? state_of(&replay, event->tid) : NULL;
        if (event->kind >= SCHEDULER_INTERRUPT_END) {
            follow_interrupt(&replay, event);
            continue;
        }
        if (event->kind >= SCHEDULER_OUT)
            follow_switch(&replay, state, event);
        else if (state)
            follow_thread(&replay, state, event);
        if (state)
            state->is_met = true;
    }
    bool sees_returns =
        scheduler->has_switch_records || !(recording->header.follows_threads || misses_many_switches(&replay));
    for_each (thread, &scheduler->threads) {
        const struct thread_state *state = state_of(&replay, thread->tid);
        if (state && (state->exited || !sees_returns))
            lose_track(&replay, thread->tid);
        else if (state)
            end_activity(&replay, thread->tid, replay.last, NONE, 0);
    }
    warn_of_gaps(&replay);
    free(replay.threads);
    table_free(&replay.cpus);
}
