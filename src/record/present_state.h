// Records, made up, of what was there before a file began. They have the recorder's common trailer.
#pragma once

#include "base/byte_buffer.h"
#include "perfdata/tasks.h"

// The kernel's and its modules' mappings. `kallsyms` is the text of /proc/kallsyms.
void put_kernel_mappings(byte_buffer *records, struct bytes kallsyms);

void put_thread_name(byte_buffer *records, uint32_t pid, uint32_t tid, const char *name, uint64_t time);

// The names of all its threads.
void put_thread_names(byte_buffer *records, uint32_t pid);

// Its executable mappings, but for those whose lines are in `known`, which may be NULL. They are added to it.
void put_mappings(byte_buffer *records, uint32_t pid, uint64_t time, struct string_table *known);

// The kernel and the processes that still run, as `tasks` last saw them. Unlike /proc, that is quick and has no gaps.
void put_known_state(byte_buffer *records, const struct tasks *tasks);

// As a string to free(), or NULL.
char *thread_name(uint32_t pid, uint32_t tid);
