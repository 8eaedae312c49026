// Synthesizes the records that the kernel would have written for what was there before a file began, or that it does
// not report to the ptrace sampler. Each function appends to `records`, and adds nothing for a process that has gone.
#pragma once

#include "base/byte_buffer.h"
#include "process/tasks.h"
#include "record/kernel_symbols.h"

// Describes the mappings of the kernel and its modules.
void synthesize_kernel_mappings(byte_buffer *records, const struct kernel_symbols *symbols);

void synthesize_thread_name(byte_buffer *records, uint32_t pid, uint32_t tid, const char *name, uint64_t time);

// Says that a thread has ended.
void synthesize_exit(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time);

// Says that a process has begun another program, and so has lost its mappings.
void synthesize_exec(byte_buffer *records, uint32_t pid, const char *name, uint64_t time);

// Describes a process's threads and executable mappings, as of the time 0.
void synthesize_process(byte_buffer *records, uint32_t pid);

// Describes the executable mappings that the process did not have at the last call. `known` starts empty and is the
// caller's to free. Returns false if a file's code has been unmapped or replaced since.
bool synthesize_new_mappings(byte_buffer *records, uint32_t pid, uint64_t time, number_vector *known);

// Describes what an anonymous mapping has in the place of a file's: that file, if it is a copy of its code, and
// otherwise the anonymous mapping once more.
void synthesize_covering_mapping(byte_buffer *records, const struct tasks *tasks, const struct mapping *covered,
                                 const struct task_change *change);

// Describes the kernel and the processes that still run, as `tasks` last saw them. That is quicker than /proc, and
// misses no change.
void synthesize_known_state(byte_buffer *records, const struct tasks *tasks);

// Tells readers that the events follow threads, not whole CPUs.
void synthesize_thread_map(byte_buffer *records, uint32_t pid);

// Says that a thread has left its CPU. With a tid of 0, it only tells readers that the recording lasted until `time`.
void synthesize_switch_out(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time);
