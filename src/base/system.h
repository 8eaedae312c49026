// Reads facts about processes, threads and CPUs from /proc and /sys.
#pragma once

#include "base/byte_buffer.h"

// Returns the text of the file whose path is formatted from the arguments, as a string to free(); or NULL.
char *read_text_file(const char *format, ...) PRINTF_LIKE(1, 2);

// Returns the number that a file holds, or `otherwise` if it cannot be read.
long read_number_file(const char *path, long otherwise);

// Returns the value of the line "Name:" in /proc/PID/status, as a string to free(); or NULL.
char *process_status(uint32_t pid, const char *name);

struct task_statistics {
    char name[16];
    char state;
    uint64_t faults;
    uint64_t code_start, code_end, stack_start; // which change at an exec; 0 or 1 without the right to see them
    uint64_t children_time; // the CPU time of the children that the process has waited for, in nanoseconds
};

// Reads /proc/PID/stat of one thread, or of the whole process if `tid` is 0. Fails if it has gone.
bool read_task_statistics(struct task_statistics *statistics, uint32_t pid, uint32_t tid);

struct blocked_state {
    long call; // the number of the system call, or -1 outside one
    uint64_t arguments[6], stack_pointer, program_counter;
};

// Reads where a thread is blocked. Fails if it is running, or has gone.
bool read_blocked_state(struct blocked_state *state, uint32_t pid, uint32_t tid);

// Returns the link in /proc/PID/fd to a file that has no other name, such as a memfd, as a string to free(); or NULL.
// `path` is as the kernel spells it, and `inode` may be 0.
char *find_open_file(uint32_t pid, const char *path, uint64_t inode);

struct listed_mapping {
    uint64_t start, end, offset, inode;
    bool is_executable;
    const char *path, *line;
};

// Parses a line of /proc/PID/maps, which the result borrows. Its path is NULL if the line is none.
struct listed_mapping parse_mapping(char *line);

// Returns a descriptor whose offsets are the thread's addresses, or -1.
int open_process_memory(uint32_t tid);

// Returns the kernel's letter for a thread's state, such as R, S, D or Z; or X if the thread has gone.
char thread_state(uint32_t pid, uint32_t tid);

struct schedule_times {
    uint64_t running, waiting; // for a CPU
    uint64_t arrivals;         // how often the thread has been given a CPU
};

// All are 0 if the kernel does not say. Those of a first thread last until its process is reaped.
struct schedule_times schedule_times_of(uint32_t pid, uint32_t tid);

// Reads the nanoseconds that all of a process's threads have run. Fails once it has been reaped.
bool read_process_cpu_time(uint32_t pid, uint64_t *cpu_time);

// Returns the pid, or another of the process's threads if the first has exited and so shows no memory.
uint32_t living_thread(uint32_t pid);

// Returns whether any thread of the process is still alive.
bool process_is_alive(uint32_t pid);

// Returns false once the thread has been reaped, which for all but a first thread is when it ends.
bool thread_exists(uint32_t pid, uint32_t tid);

// Appends as much of what the thread has at the address as can be read.
void read_process_memory(byte_buffer *memory, uint32_t tid, uint64_t address, size_t size);

// Appends the entries of a folder that are numbers: processes, or a process's threads.
void list_numbered(index_vector *numbers, const char *format, ...) PRINTF_LIKE(2, 3);

// Appends the living processes, other than this one, that have this name or were started by it.
void list_processes_named(index_vector *processes, const char *name);

// Appends the processes that the thread has started, if this kernel lists them.
void list_children(index_vector *processes, uint32_t pid, uint32_t tid);

// Appends the descendants of the processes that the list holds.
void list_descendants(index_vector *processes);

void list_online_cpus(index_vector *cpus);
