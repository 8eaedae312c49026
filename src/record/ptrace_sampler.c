#include "record/ptrace_sampler.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "record/present_state.h"
#include "record/ptrace_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (20 * NANOSECONDS_PER_MILLISECOND)
#define MAPPINGS_LAST (20 * NANOSECONDS_PER_MILLISECOND)

static int open_memory(uint32_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/mem", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool ptrace_may_attach(uint32_t pid)
{
    // A seccomp filter refuses the call before it finds that there is no such process.
    if (!ptrace_is_supported() || ptrace(PTRACE_SEIZE, -1, 0, 0) == 0 || errno != ESRCH)
        return false;
    if (!pid)
        return read_number_file("/proc/sys/kernel/yama/ptrace_scope", 0) < (geteuid() == 0 ? 3 : 2);
    int memory = open_memory(pid); // takes the same permission
    return memory >= 0 && close(memory) == 0;
}

// UINT64_MAX if the kernel does not say.
static uint64_t run_time_of(uint32_t pid, uint32_t tid)
{
    char *text = read_text_file("/proc/%u/task/%u/schedstat", pid, tid);
    uint64_t time = text ? strtoull(text, NULL, 10) : 0;
    free(text);
    return time ? time : UINT64_MAX;
}

// Not by read_process_memory(), since a seccomp filter that allows ptrace may still forbid its system call.
static void read_stack(struct ptrace_sampler *sampler, uint32_t tid, uint64_t address)
{
    sampler->stack.count = 0;
    vector_reserve(&sampler->stack, stack_room(sampler->event));
    int memory = open_memory(tid);
    ssize_t size = pread(memory, sampler->stack.items, stack_room(sampler->event), (off_t)address);
    sampler->stack.count = (size_t)MAX(size, 0) / 8 * 8;
    if (memory >= 0)
        close(memory);
}

// `thread` has stopped.
static void take_sample(struct ptrace_sampler *sampler, byte_buffer *records, uint32_t pid, uint32_t tid, int signal)
{
    uint64_t registers[SAMPLED_REGISTERS], time = clock_now(CLOCK_MONOTONIC), run_time = run_time_of(pid, tid);
    bool readable = ptrace_read_registers(tid, registers);
    if (readable)
        read_stack(sampler, tid, registers[SAMPLED_STACK_POINTER]);
    ptrace_release(tid, signal);
    sampler->stops++;
    sampler->time_stopped += clock_now(CLOCK_MONOTONIC) - time;

    // A runnable thread may only have been waiting for a CPU, so a sample weighs what it has really run.
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    uint64_t period =
        run_time == UINT64_MAX || run_time < thread->run_time ? sampler->interval : run_time - thread->run_time;
    thread->run_time = run_time;
    char *name = thread_name(pid, tid);
    bool renamed = name && !equal_strings(name, thread->name);
    if (renamed) {
        snprintf(thread->name, sizeof thread->name, "%s", name);
        put_thread_name(records, pid, tid, name, time);
    }
    free(name);
    struct sampled_thread *process = table_entry(&sampler->threads, &pid);
    // A young process maps its libraries within moments.
    if (renamed || run_time < MAPPINGS_LAST || time - process->mappings_read > MAPPINGS_LAST) {
        if (pid != tid && !*process->name)
            put_thread_names(records, pid);
        process->mappings_read = time;
        put_mappings(records, pid, time, &process->mappings);
    }
    if (readable && period)
        put_sample(records, sampler->event,
                   &(struct made_up_sample){pid, tid, time, period, registers[SAMPLED_PROGRAM_COUNTER], registers,
                                            bytes_of(&sampler->stack)});
}

static void visit_thread(struct ptrace_sampler *sampler, byte_buffer *records, uint32_t pid, uint32_t tid)
{
    struct sampled_thread *thread = table_entry(&sampler->threads, &tid);
    if (!sampler->has_ticked && !target_is_command(sampler->target)) { // what it ran before is not ours to count
        uint64_t run_time = run_time_of(pid, tid);
        thread->run_time = run_time == UINT64_MAX ? 0 : run_time;
    }
    bool was_attached = thread->is_attached;
    if (!was_attached && (thread_state(pid, tid) != 'R' || !ptrace_interrupt(tid)))
        return;
    int signal;
    enum stop_state state =
        ptrace_await_stop(tid, (uint32_t)sampler->target->child, was_attached ? 0 : PATIENCE, &signal);
    thread->is_attached = state == THREAD_NOT_YET;
    if (state == THREAD_STOPPED)
        take_sample(sampler, records, pid, tid, signal);
}

// The command, and the orphans among its descendants, which we have adopted and so must reap.
static void list_own_children(index_vector *processes, const struct target *target)
{
    uint32_t self = (uint32_t)getpid();
    list_children(processes, self, self);
    if (!processes->count) // this kernel does not list them
        vector_push(processes, (uint32_t)target->child);
    for_each (pid, processes)
        if (*pid != (uint32_t)target->child && thread_state(*pid, *pid) == 'Z')
            waitpid((pid_t)*pid, NULL, WNOHANG);
}

void ptrace_sampler_tick(struct ptrace_sampler *sampler, byte_buffer *records)
{
    index_vector processes = {0}, threads = {0};
    for_each (pid, &sampler->target->processes)
        vector_push(&processes, *pid);
    if (target_is_command(sampler->target))
        list_own_children(&processes, sampler->target);
    for (size_t i = 0; i < processes.count; i++) {
        uint32_t pid = processes.items[i];
        threads.count = 0;
        list_numbered(&threads, "/proc/%u/task", pid);
        for_each (tid, &threads) {
            visit_thread(sampler, records, pid, *tid);
            list_children(&processes, pid, *tid);
        }
    }
    sampler->has_ticked = true;
    vector_free(&processes);
    vector_free(&threads);
}

void ptrace_sampler_free(struct ptrace_sampler *sampler)
{
    for_each (thread, &sampler->threads) {
        int signal;
        uint64_t registers[SAMPLED_REGISTERS];
        if (thread->is_attached && ptrace_await_stop(thread->tid, (uint32_t)sampler->target->child,
                                                     NANOSECONDS_PER_SECOND, &signal) == THREAD_STOPPED) {
            ptrace_read_registers(thread->tid, registers);
            ptrace_release(thread->tid, signal);
        }
        string_table_free(&thread->mappings);
    }
    table_free(&sampler->threads);
    vector_free(&sampler->stack);
}
