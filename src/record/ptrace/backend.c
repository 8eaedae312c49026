// This back end samples without perf_event_open. At random moments, it stops each running thread and copies its
// registers and its stack.
#include "record/backend.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/system.h"
#include "base/text.h"
#include "record/event_plan.h"
#include "record/repeater.h"
#include "record/synthesize.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMEDY "`perflame doctor` shows how to allow it"

struct sampled_thread {
    uint32_t tid, pid; // The pid is 0 until the recording has its name.
    char name[16];
    struct schedule_times times; // when it was last sampled
    int64_t unweighed;           // the time that it has run, less the weight of its samples
    uint64_t woken;     // how long it has since been found waiting for a CPU after a sleep, which gave no samples
    uint64_t sleeps;    // its voluntary switches when last read, and one for each stop since
    bool is_left_alone; // until it runs another program
    // These are for a process's first thread.
    number_vector mappings;
    uint64_t faults, last_unmapping, stack_start;
};

struct sampler {
    struct backend *backend;
    struct record_pipeline *pipeline; // of the present tick
    struct error reason;              // why perf_event_open is not used
    uint64_t interval, last_tick, next_tick;
    uint64_t usual_hold; // for how long a stop keeps its thread from running
    struct random random;
    TABLE(struct sampled_thread) threads;
    size_t surviving_threads; // when those that had ended were last forgotten
    struct string_table unsampled_names;
    byte_buffer stack, records;
};

static bool check_options(const struct backend *backend, const char *reason, struct error *error)
{
    const struct record_options *options = backend->options;
    if (!target_is_command(backend->target) && !options->target.pids.count)
        return fail(error, "%s, and -a and --cgroup need it. " REMEDY, reason);
    const struct perf_event_attr *first = &backend->list.events.items[0].attribute;
    if (backend->list.events.count > 1 || !is_cpu_clock(first) || !first->freq || options->off_cpu || options->sched ||
        options->call_graph == GRAPH_LBR)
        return fail(error, "%s, and -e, -c, --off-cpu, --sched and lbr need it. " REMEDY, reason);
    bool allowed = options->target.pids.count || tracer_may_attach(0);
    for_each (pid, &backend->target->processes)
        allowed = allowed && tracer_may_attach(*pid);
    return allowed || fail(error, "%s, and ptrace is forbidden too. " REMEDY, reason);
}

static enum backend_probe probe(struct backend *backend, struct error *error)
{
    struct sampler *sampler = backend->state = allocate(1, sizeof *sampler);
    sampler->backend = backend;
    sampler->reason = *error;
    backend->access = ACCESS_NONE;
    struct record_options quiet = *backend->options;
    quiet.off_cpu = quiet.sched = false; // They are refused below, and planning them would only warn.
    if (!event_plan_add(&backend->list, &quiet, ACCESS_NONE, error) ||
        !check_options(backend, sampler->reason.message, error))
        return BACKEND_FAILED;
    backend->events = allocate(1, sizeof *backend->events);
    vector_push(&backend->events[0].ids, 1);
    sampler->interval = mean_period_of(&backend->list.events.items[0].attribute);
    sampler->random = random_seeded(clock_now(CLOCK_REALTIME));
    prctl(PR_SET_CHILD_SUBREAPER, 1); // The command's orphans become our children, where we can still find them.
    return BACKEND_READY;
}

// A runnable thread may only be waiting for a CPU, so a sample counts for the part of such time that the thread runs.
// Weighing it by all that the thread has run since its last sample would favour the code that comes late in a burst.
static uint64_t weigh(struct sampled_thread *thread, struct schedule_times now, uint64_t elapsed)
{
    if (now.running < thread->times.running || now.waiting < thread->times.waiting) // The id is another thread's now.
        thread->times = (struct schedule_times){0};
    uint64_t ran = now.running - thread->times.running, waited = now.waiting - thread->times.waiting;
    waited -= MIN(thread->woken, waited);
    thread->times = now;
    thread->woken = 0;
    if (!now.running)
        return elapsed;
    double weight = (double)elapsed * (double)ran / (double)MAX(ran + waited, 1);
    // A thread that runs all the time is known exactly, and its samples must not add up to more.
    thread->unweighed = MIN(thread->unweighed + (int64_t)ran, (int64_t)(8 * elapsed));
    weight = MIN(weight, (double)MAX(thread->unweighed + (int64_t)(4 * elapsed), 0));
    thread->unweighed -= (int64_t)weight;
    return (uint64_t)weight;
}

// Whether the thread was using CPU time where the stop found it. A thread that has been woken counts as runnable while
// it waits for a CPU, at the end of the call that it slept in, and that call has not used the time. One that has not
// slept was preempted there, perhaps by us.
static bool was_working(struct sampled_thread *thread, enum stop_place place, bool was_on_cpu)
{
    thread->sleeps++;
    if (place != STOPPED_AFTER_CALL || was_on_cpu)
        return place != STOPPED_IN_WAIT;
    AUTO_FREE char *text = process_status(thread->tid, "voluntary_ctxt_switches");
    uint64_t expected = thread->sleeps;
    thread->sleeps = text ? strtoull(text, NULL, 10) : expected;
    // A new thread's first stop is at the end of clone, before it has done anything.
    return thread->sleeps <= expected && expected > 1;
}

// Returns whether the name is new.
static bool update_name(struct sampler *sampler, uint32_t pid, uint32_t tid, const char *name, uint64_t time)
{
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    if (equal_strings(name, thread->name))
        return false;
    thread->pid = pid;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    synthesize_thread_name(&sampler->records, pid, tid, name, time);
    return true;
}

// New code cannot run without a page fault. Returns false if some code has been unmapped since the last look.
static bool update_mappings(struct sampler *sampler, uint32_t pid, uint64_t time)
{
    struct sampled_thread *process = table_entry(&sampler->threads, &pid);
    struct task_statistics statistics;
    if (!read_task_statistics(&statistics, pid, 0) || (process->mappings.count && statistics.faults == process->faults))
        return true;
    process->faults = statistics.faults;
    bool is_new_program =
        process->stack_start && statistics.stack_start && statistics.stack_start != process->stack_start;
    process->stack_start = statistics.stack_start ? statistics.stack_start : process->stack_start;
    if (is_new_program) {
        synthesize_exec(&sampler->records, pid, statistics.name, time);
        process->mappings.count = 0;
    }
    bool is_intact = synthesize_new_mappings(&sampler->records, pid, time, &process->mappings) && !is_new_program;
    process->last_unmapping = is_intact ? process->last_unmapping : time;
    return is_intact;
}

// A seccomp filter that allows ptrace may still forbid process_vm_readv().
static void copy_stack(struct sampler *sampler, uint32_t tid, uint64_t address)
{
    size_t room = pipeline_stack_room(sampler->backend->events);
    sampler->stack.count = 0;
    vector_reserve(&sampler->stack, room);
    int memory = open_process_memory(tid);
    ssize_t size = pread(memory, sampler->stack.items, room, (off_t)address);
    sampler->stack.count = (size_t)MAX(size, 0) / 8 * 8;
    close(memory);
}

// Reading the mappings takes long, so the thread waits for that only in a process that has lately replaced code.
static void take_sample(struct sampler *sampler, uint32_t pid, uint32_t tid, const uint64_t *registers,
                        uint64_t elapsed, uint64_t arrivals_before)
{
    struct tracer *tracer = sampler->backend->tracer;
    uint64_t time = clock_now(CLOCK_MONOTONIC);
    const struct sampled_thread *process = table_entry(&sampler->threads, &pid);
    bool is_changing = !process->mappings.count || time - process->last_unmapping < NANOSECONDS_PER_SECOND;
    struct schedule_times times = schedule_times_of(pid, tid);
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    if (!was_working(thread, tracer->place, times.arrivals == arrivals_before)) {
        thread->woken += tracer->place == STOPPED_AFTER_CALL ? elapsed : 0;
        tracer_release(tracer, tid);
        return;
    }
    copy_stack(sampler, tid, registers[SAMPLED_STACK_POINTER]);
    if (is_changing) {
        update_mappings(sampler, pid, time);
        pipeline_feed(sampler->pipeline, &sampler->records);
    }
    pipeline_capture_stopped(sampler->pipeline, pid, tid, registers);
    tracer_release(tracer, tid);
    uint64_t weight =
        weigh(table_entry(&sampler->threads, &tid), times, elapsed - MIN(sampler->usual_hold, elapsed / 2));
    sampler->usual_hold = (7 * sampler->usual_hold + clock_now(CLOCK_MONOTONIC) - time) / 8;
    if (!(is_changing || update_mappings(sampler, pid, time)) || !weight)
        return;
    pipeline_feed(sampler->pipeline, &sampler->records);
    struct stack_sample sample = {
        .pid = pid,
        .tid = tid,
        .time = time,
        .user_leaf = registers[SAMPLED_PROGRAM_COUNTER],
        .registers =
            cursor_over((struct bytes){(const uint8_t *)registers, SAMPLED_REGISTERS * sizeof *registers}, false),
        .copy = cursor_over(bytes_of(&sampler->stack), false),
    };
    pipeline_add_stack(sampler->pipeline, sampler->backend->events, sample, weight);
}

static void leave_alone(struct sampler *sampler, uint32_t tid, const char *name, enum stop_result result)
{
    static const char *const reasons[] = {
        [STOP_REFUSED] = "it may not be traced. It is set-user-ID or another user's, or is being debugged",
        [STOP_FOREIGN] = "it is a 32-bit program, which ptrace would disturb",
        [STOP_CHECKS_LEAKS] = "its LeakSanitizer fails under ptrace. To sample it, set LSAN_OPTIONS=detect_leaks=0",
    };
    table_entry(&sampler->threads, &tid)->is_left_alone = result == STOP_FOREIGN;
    size_t told = string_count(&sampler->unsampled_names);
    if (intern_string(&sampler->unsampled_names, name) >= told)
        sampler->backend->options->logger.warning("%s is not sampled: %s", name, reasons[result]);
}

static void visit_thread(struct sampler *sampler, uint32_t pid, uint32_t tid, uint64_t elapsed)
{
    struct task_statistics statistics;
    if (!target_samples_thread(sampler->backend->target, tid) || !read_task_statistics(&statistics, pid, tid) ||
        (statistics.state != 'R' && tid != pid) || equal_strings(statistics.name, REPEATER_NAME))
        return;
    if (update_name(sampler, pid, tid, statistics.name, clock_now(CLOCK_MONOTONIC)))
        table_entry(&sampler->threads, &tid)->is_left_alone = false;
    if (statistics.state != 'R' || table_entry(&sampler->threads, &tid)->is_left_alone)
        return;
    uint64_t registers[SAMPLED_REGISTERS], arrivals = schedule_times_of(pid, tid).arrivals;
    enum stop_result result = tracer_stop(sampler->backend->tracer, pid, tid, registers);
    if (result == STOP_MADE)
        take_sample(sampler, pid, tid, registers, elapsed, arrivals);
    else if (result != STOP_MISSED && read_task_statistics(&statistics, pid, tid))
        leave_alone(sampler, tid, statistics.name, result);
}

// Lists the command and the orphans among its descendants, which we have adopted and so must reap.
static void list_own_children(index_vector *processes, const struct backend *backend)
{
    uint32_t self = (uint32_t)getpid(), command = (uint32_t)backend->target->child;
    list_children(processes, self, self);
    if (!processes->count) // This kernel does not list children.
        vector_push(processes, command);
    for_each (pid, processes)
        if (*pid != command && thread_state(*pid, *pid) == 'Z')
            waitpid((pid_t)*pid, NULL, WNOHANG);
}

// With an `elapsed` of 0, this only notes the CPU time that has been used before the recording.
static void visit_processes(struct sampler *sampler, uint64_t elapsed)
{
    const struct backend *backend = sampler->backend;
    AUTO_FREE index_vector processes = {0}, threads = {0};
    for_each (pid, &backend->target->processes)
        vector_push(&processes, *pid);
    if (target_is_command(backend->target))
        list_own_children(&processes, backend);
    for (size_t i = 0; i < processes.count; i++) {
        uint32_t pid = processes.items[i];
        if (pid == (uint32_t)getpid() || target_is_helper(backend->target, pid))
            continue;
        cpu_account_add_process(backend->account, pid, !elapsed);
        threads.count = 0;
        list_numbered(&threads, "/proc/%u/task", pid);
        // The youngest threads come first. Were they left waiting, we would never see the start of a short one.
        for (size_t j = threads.count; j-- > 0;) {
            if (elapsed)
                visit_thread(sampler, pid, threads.items[j], elapsed);
            else
                table_entry(&sampler->threads, &threads.items[j])->times = schedule_times_of(pid, threads.items[j]);
        }
        for_each (tid, &threads)
            list_children(&processes, pid, *tid);
    }
}

// Without a record of its exit, each period's file would hand a process on to the next.
static bool retire_if_ended(struct sampler *sampler, struct sampled_thread *thread)
{
    if (thread_state(thread->tid, thread->tid) != 'X')
        return false;
    if (thread->pid)
        synthesize_exit(&sampler->records, thread->pid, thread->tid, clock_now(CLOCK_MONOTONIC));
    vector_free(&thread->mappings);
    return true;
}

static void forget_ended_threads(struct sampler *sampler)
{
    enum { LEAST_WORTH_IT = 16 };
    if (sampler->threads.count < 2 * sampler->surviving_threads + LEAST_WORTH_IT)
        return;
    table_keep_if(thread, &sampler->threads, tid, !retire_if_ended(sampler, thread));
    sampler->surviving_threads = sampler->threads.count;
}

static void start(struct backend *backend)
{
    struct sampler *sampler = backend->state;
    backend->options->logger.warning("%s, so sampling by ptrace at %llu Hz. Each sample stops its thread for a moment, "
                                     "and the kernel's frames are missing. `perflame doctor` shows the remedy",
                                     sampler->reason.message, backend->events[0].attribute.sample_freq);
    // With slack, the kernel would wake us together with the target's sleepers, and we would see mostly those.
    prctl(PR_SET_TIMERSLACK, 1);
    visit_processes(sampler, 0);
    sampler->last_tick = clock_now(CLOCK_MONOTONIC);
    sampler->next_tick = sampler->last_tick + random_around(&sampler->random, sampler->interval);
}

// A SIGCHLD ends the wait early, so that the recorder can serve the tracer.
static bool poll_threads(struct backend *backend, struct record_pipeline *pipeline)
{
    enum { MOST_INTERVALS = 32 };
    struct sampler *sampler = backend->state;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!target_wait(backend->target, -1, sampler->next_tick - MIN(now, sampler->next_tick)))
        return false;
    if ((now = clock_now(CLOCK_MONOTONIC)) < sampler->next_tick)
        return true;
    sampler->pipeline = pipeline;
    // What happened while we were held up for long is not known.
    uint64_t elapsed = MIN(now - sampler->last_tick, MOST_INTERVALS * sampler->interval);
    visit_processes(sampler, backend->target->is_delayed ? 0 : elapsed);
    forget_ended_threads(sampler);
    pipeline_feed(pipeline, &sampler->records);
    sampler->last_tick = now;
    // Slow ticks must still leave the threads time to run.
    uint64_t gap = random_around(&sampler->random, sampler->interval), done = clock_now(CLOCK_MONOTONIC);
    sampler->next_tick = MAX(now + gap, done + gap / 4);
    return true;
}

static void stop(struct backend *backend)
{
    struct sampler *sampler = backend->state;
    const struct tracer *tracer = backend->tracer;
    if (tracer->stops)
        backend->options->logger.notice("a sample held its thread for %s on average",
                                        as_duration(tracer->time_stopped / tracer->stops).text);
    for_each (thread, &sampler->threads)
        vector_free(&thread->mappings);
    table_free(&sampler->threads);
    string_table_free(&sampler->unsampled_names);
    vector_free(&sampler->stack);
    vector_free(&sampler->records);
    free(sampler);
}

static void describe(struct backend *backend, struct record_pipeline *pipeline, uint32_t pid, uint32_t tid,
                     uint64_t time)
{
    struct sampler *sampler = backend->state;
    struct task_statistics statistics;
    update_mappings(sampler, pid, time);
    if (read_task_statistics(&statistics, pid, tid) && update_name(sampler, pid, tid, statistics.name, time))
        table_entry(&sampler->threads, &tid)->is_left_alone = false;
    if (sampler->records.count)
        pipeline_feed(pipeline, &sampler->records);
}

const struct backend_type ptrace_backend = {probe, start, poll_threads, stop, describe};
