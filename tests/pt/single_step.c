// Usage: single_step all|marked LOG MAPS PROGRAM [ARGUMENT…]
//
// Runs a program one instruction at a time, in all its threads and children. LOG gets a `struct entry` for each
// instruction. MAPS gets each executable mapping, after the number of entries that precede it and its pid.
// With `marked`, only what lies between the first two calls of getppid() is stepped.
//
// It shares nothing with the decoder, and tells branches by their opcodes.
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum kind { PLAIN, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, SYSTEM_CALL, SIGNAL };
enum { MOST_ENTRIES = 1 << 23, MOST_THREADS = 64 };

struct entry {
    uint64_t address, stack_pointer;
    uint64_t after; // the address that follows a branch
    uint32_t pid, tid, parent, kind;
};

struct thread {
    struct entry *last;
    pid_t pid, tid, parent;
    bool is_ready; // its parent is known
    bool is_waiting;
};

static struct entry *entries;
static size_t entry_count, thread_count;
static struct thread threads[MOST_THREADS];
static FILE *maps;

static uint64_t peek(pid_t tid, uint64_t address)
{
    return (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address, 0);
}

static void classify(struct entry *entry)
{
    uint64_t word = peek((pid_t)entry->tid, entry->address);
    unsigned prefixes = 0;
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    for (; (word & 0xf0) == 0x40 || memchr(legacy, (int)(word & 0xff), sizeof legacy); word >>= 8)
        prefixes++;
    unsigned opcode = word & 0xff, second = word >> 8 & 0xff, length = 0;
    if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || (opcode == 0x0f && (second & 0xf0) == 0x80)) {
        entry->kind = CONDITIONAL;
        length = opcode == 0x0f ? 6 : 2;
    } else if (opcode == 0x0f && second == 0x05) {
        entry->kind = SYSTEM_CALL;
        length = 2;
    } else if (opcode == 0xff) {
        entry->kind = (second >> 3 & 7) == 2 ? INDIRECT_CALL : (second >> 3 & 7) == 4 ? INDIRECT_JUMP : PLAIN;
    } else {
        entry->kind = opcode == 0xe8 ? CALL : (opcode | 2) == 0xeb ? JUMP : (opcode | 1) == 0xc3 ? RETURN : PLAIN;
    }
    entry->after = entry->address + prefixes + length;
}

static void log_maps(pid_t pid)
{
    char path[64], line[8192];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (strstr(line, "xp ") && !strstr(line, "[vsyscall]"))
            fprintf(maps, "%zu %d %s", entry_count, pid, line);
    if (file)
        fclose(file);
}

static struct thread *thread_of(pid_t tid)
{
    for (size_t i = 0; i < thread_count; i++)
        if (threads[i].tid == tid)
            return &threads[i];
    if (thread_count == MOST_THREADS)
        errx(1, "too many threads");
    threads[thread_count] = (struct thread){.tid = tid};
    return &threads[thread_count++];
}

// Logs the instruction that is about to run, and runs it. Returns false if it is a call of getppid().
static bool step(struct thread *thread, int signal)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, 0, &registers) != 0)
        return true; // another thread has ended the process
    struct entry *last = thread->last;
    bool has_moved = !last || last->address != registers.rip; // a `rep` instruction stops at each repeat
    if (has_moved && last && (last->kind == CALL || last->kind == INDIRECT_CALL))
        last->after = peek(thread->tid, registers.rsp);
    if (!last || (has_moved && last->kind == SYSTEM_CALL))
        log_maps(thread->pid);
    if (has_moved) {
        if (entry_count == MOST_ENTRIES)
            errx(1, "too many instructions");
        last = thread->last = &entries[entry_count++];
        *last = (struct entry){
            registers.rip, registers.rsp, 0, (uint32_t)thread->pid, (uint32_t)thread->tid, (uint32_t)thread->parent,
            PLAIN};
        classify(last);
    }
    last->kind = signal ? SIGNAL : last->kind;
    ptrace(PTRACE_SINGLESTEP, thread->tid, 0, signal);
    return last->kind != SYSTEM_CALL || registers.rax != SYS_getppid;
}

static void adopt_child(const struct thread *parent, bool is_thread)
{
    unsigned long tid;
    ptrace(PTRACE_GETEVENTMSG, parent->tid, 0, &tid);
    struct thread *child = thread_of((pid_t)tid);
    child->pid = is_thread ? parent->pid : child->tid;
    child->parent = parent->tid;
    child->is_ready = true;
    if (child->is_waiting)
        step(child, 0);
    ptrace(PTRACE_SINGLESTEP, parent->tid, 0, 0);
}

static void run_to_mark(pid_t pid)
{
    struct user_regs_struct registers = {0};
    // It stops on the way into a system call, and on the way out.
    for (int stops = 0, status; stops < 2; stops += registers.orig_rax == SYS_getppid)
        if (ptrace(PTRACE_SYSCALL, pid, 0, 0) != 0 || waitpid(pid, &status, 0) < 0 ||
            ptrace(PTRACE_GETREGS, pid, 0, &registers) != 0)
            errx(1, "the program did not call getppid()");
}

static void step_all(pid_t pid, bool is_marked)
{
    *thread_of(pid) = (struct thread){.pid = pid, .tid = pid, .is_ready = true};
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL);
    step(thread_of(pid), 0);
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        struct thread *thread = thread_of(tid);
        int signal = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        thread->is_waiting = !thread->is_ready;
        if (status >> 16)
            adopt_child(thread, status >> 16 == PTRACE_EVENT_CLONE);
        else if (signal && thread->is_ready && !step(thread, signal == SIGUSR1 ? signal : 0) && is_marked)
            return;
    }
}

int main(int count, char **arguments)
{
    if (count < 5)
        errx(2, "usage: single_step all|marked LOG MAPS PROGRAM [ARGUMENT...]");
    FILE *log = fopen(arguments[2], "we");
    if (!log || !(maps = fopen(arguments[3], "we")) || !(entries = calloc(MOST_ENTRIES, sizeof *entries)))
        err(1, "cannot start");
    // Steps are much quicker when they wake no other CPU.
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pid_t pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execv(arguments[4], arguments + 4);
        _exit(1);
    }
    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
        errx(3, "cannot trace %s", arguments[4]);
    bool is_marked = strcmp(arguments[1], "marked") == 0;
    if (is_marked)
        run_to_mark(pid);
    step_all(pid, is_marked);
    return fwrite(entries, sizeof *entries, entry_count, log) != entry_count || fclose(log) != 0 || fclose(maps) != 0;
}
