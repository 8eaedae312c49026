// Records, made up, of what was there before a file began. They have the recorder's common trailer.
#pragma once

#include "base/byte_buffer.h"
#include "process/tasks.h"

// The kernel's and its modules' mappings. `kallsyms` is the text of /proc/kallsyms.
void put_kernel_mappings(byte_buffer *records, struct bytes kallsyms);

void put_thread_name(byte_buffer *records, uint32_t pid, uint32_t tid, const char *name, uint64_t time);

// The names of all its threads.
void put_thread_names(byte_buffer *records, uint32_t pid);

// The process's executable mappings, as of the time 0.
void put_mappings(byte_buffer *records, uint32_t pid);

// Those of its executable mappings that it did not have at the last call. `known` starts empty and is the caller's to
// free. Returns false if a file's code has been unmapped or replaced since.
bool put_new_mappings(byte_buffer *records, uint32_t pid, uint64_t time, number_vector *known);

// The kernel and the processes that still run, as `tasks` last saw them. Unlike /proc, that is quick and has no gaps.
void put_known_state(byte_buffer *records, const struct tasks *tasks);
