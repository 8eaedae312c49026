// The back end that samples without perf_event_open. At random moments, it stops each running thread and copies its
// registers and its stack.
#include "record/backend.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/system.h"
#include "base/text.h"
#include "record/made_up.h"
#include "record/plan.h"
#include "record/present_state.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define REMEDY "`perflame doctor` shows how to allow it"

struct schedule_times {
    uint64_t running, waiting; // for a CPU
};

struct sampled_thread {
    uint32_t tid;
    char name[16];
    struct schedule_times times; // when it was last sampled
    int64_t unweighed;           // the time that it has run, less the weight of its samples
    bool is_left_alone;          // until it runs another program
    // These are for a process's first thread.
    number_vector mappings;
    uint64_t faults, last_unmapping;
};

struct sampler {
    struct backend *backend;
    struct error reason; // why perf_event_open is not used
    uint64_t interval, last_tick, next_tick;
    uint64_t usual_hold; // for how long a stop keeps its thread from running
    struct random random;
    TABLE(struct sampled_thread) threads;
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
    if (!plan_events(&backend->list, &quiet, ACCESS_NONE, error) ||
        !check_options(backend, sampler->reason.message, error))
        return BACKEND_FAILED;
    backend->events = allocate(1, sizeof *backend->events);
    vector_push(&backend->events[0].ids, 1);
    sampler->interval = mean_period_of(&backend->list.events.items[0].attribute);
    sampler->random = random_seeded(clock_now(CLOCK_REALTIME));
    prctl(PR_SET_CHILD_SUBREAPER, 1); // The command's orphans become our children, where we can still find them.
    return BACKEND_READY;
}

// Both are 0 if the kernel does not say.
static struct schedule_times schedule_times_of(uint32_t pid, uint32_t tid)
{
    char *text = read_text_file("/proc/%u/task/%u/schedstat", pid, tid), *rest = text;
    struct schedule_times times = {0};
    if (text) {
        times.running = strtoull(rest, &rest, 10);
        times.waiting = strtoull(rest, NULL, 10);
    }
    free(text);
    return times;
}

// A runnable thread may only be waiting for a CPU, so a sample counts for the part of such time that the thread runs.
// Weighing it by all that the thread has run since its last sample would favour the code that comes late in a burst.
static uint64_t weigh(struct sampled_thread *thread, struct schedule_times now, uint64_t elapsed)
{
    if (now.running < thread->times.running || now.waiting < thread->times.waiting) // The id is another thread's now.
        thread->times = (struct schedule_times){0};
    uint64_t ran = now.running - thread->times.running, waited = now.waiting - thread->times.waiting;
    thread->times = now;
    if (!now.running)
        return elapsed;
    double weight = (double)elapsed * (double)ran / (double)MAX(ran + waited, 1);
    // A thread that runs all the time is known exactly, and its samples must not add up to more.
    thread->unweighed = MIN(thread->unweighed + (int64_t)ran, (int64_t)(8 * elapsed));
    weight = MIN(weight, (double)MAX(thread->unweighed + (int64_t)(4 * elapsed), 0));
    thread->unweighed -= (int64_t)weight;
    return (uint64_t)weight;
}

// Returns whether the name is new.
static bool update_name(struct sampler *sampler, uint32_t pid, uint32_t tid, const char *name, uint64_t time)
{
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    if (equal_strings(name, thread->name))
        return false;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    put_thread_name(&sampler->records, pid, tid, name, time);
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
    bool is_intact = put_new_mappings(&sampler->records, pid, time, &process->mappings);
    process->last_unmapping = is_intact ? process->last_unmapping : time;
    return is_intact;
}

// Not by process_vm_readv(), which a seccomp filter that allows ptrace may still forbid.
static void copy_stack(struct sampler *sampler, uint32_t tid, uint64_t address)
{
    size_t room = stack_room(sampler->backend->events);
    sampler->stack.count = 0;
    vector_reserve(&sampler->stack, room);
    int memory = open_process_memory(tid);
    ssize_t size = pread(memory, sampler->stack.items, room, (off_t)address);
    sampler->stack.count = (size_t)MAX(size, 0) / 8 * 8;
    close(memory);
}

// Reading the mappings takes long, so the thread waits for that only in a process that has lately replaced code.
static void take_sample(struct sampler *sampler, uint32_t pid, uint32_t tid, const uint64_t *registers,
                        uint64_t elapsed)
{
    uint64_t time = clock_now(CLOCK_MONOTONIC);
    const struct sampled_thread *process = table_entry(&sampler->threads, &pid);
    bool is_changing = !process->mappings.count || time - process->last_unmapping < NANOSECONDS_PER_SECOND;
    struct schedule_times times = schedule_times_of(pid, tid);
    copy_stack(sampler, tid, registers[SAMPLED_STACK_POINTER]);
    if (is_changing)
        update_mappings(sampler, pid, time);
    tracer_release(sampler->backend->tracer, tid);
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    uint64_t weight = weigh(thread, times, elapsed - MIN(sampler->usual_hold, elapsed / 2));
    sampler->usual_hold = (7 * sampler->usual_hold + clock_now(CLOCK_MONOTONIC) - time) / 8;
    if ((is_changing || update_mappings(sampler, pid, time)) && weight)
        put_sample(&sampler->records, sampler->backend->events,
                   &(struct made_up_sample){pid, tid, time, weight, registers[SAMPLED_PROGRAM_COUNTER], registers,
                                            bytes_of(&sampler->stack)});
}

static void leave_alone(struct sampler *sampler, uint32_t tid, const char *name, enum stop_result result)
{
    table_entry(&sampler->threads, &tid)->is_left_alone = result == STOP_FOREIGN;
    size_t told = string_count(&sampler->unsampled_names);
    if (intern_string(&sampler->unsampled_names, name) >= told)
        sampler->backend->options->logger.warning(
            "%s is not sampled: %s", name,
            result == STOP_FOREIGN ? "it is a 32-bit program, which ptrace would disturb"
                                   : "it may not be traced. It is set-user-ID or another user's, or is being debugged");
}

static void visit_thread(struct sampler *sampler, uint32_t pid, uint32_t tid, uint64_t elapsed)
{
    struct task_statistics statistics;
    if (!read_task_statistics(&statistics, pid, tid) || (statistics.state != 'R' && tid != pid))
        return;
    if (update_name(sampler, pid, tid, statistics.name, clock_now(CLOCK_MONOTONIC)))
        table_entry(&sampler->threads, &tid)->is_left_alone = false;
    if (statistics.state != 'R' || table_entry(&sampler->threads, &tid)->is_left_alone)
        return;
    uint64_t registers[SAMPLED_REGISTERS];
    enum stop_result result = tracer_stop(sampler->backend->tracer, pid, tid, registers);
    if (result == STOP_MADE)
        take_sample(sampler, pid, tid, registers, elapsed);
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

static void visit_processes(struct sampler *sampler, uint64_t elapsed)
{
    const struct backend *backend = sampler->backend;
    index_vector processes = {0}, threads = {0};
    for_each (pid, &backend->target->processes)
        vector_push(&processes, *pid);
    if (target_is_command(backend->target))
        list_own_children(&processes, backend);
    for (size_t i = 0; i < processes.count; i++) {
        uint32_t pid = processes.items[i];
        if (pid == (uint32_t)getpid())
            continue;
        cpu_account_add_process(backend->account, pid, false);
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
    vector_free(&processes);
    vector_free(&threads);
}

static void start(struct backend *backend)
{
    struct sampler *sampler = backend->state;
    backend->options->logger.warning("%s, so sampling by ptrace at %llu Hz. Each sample stops its thread for a moment, "
                                     "and the kernel's frames are missing. `perflame doctor` shows the remedy",
                                     sampler->reason.message, backend->events[0].attribute.sample_freq);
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
    // What happened while we were held up for long is not known.
    visit_processes(sampler, MIN(now - sampler->last_tick, MOST_INTERVALS * sampler->interval));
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

const struct backend_type ptrace_backend = {probe, start, poll_threads, stop};
