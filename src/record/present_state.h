// Records, made up from /proc, of what was there before recording began. They have the recorder's common trailer.
#pragma once

#include "base/byte_buffer.h"
#include "base/string_table.h"

// The kernel's and its modules' mappings. `kallsyms` is the text of /proc/kallsyms.
void put_kernel_mappings(byte_buffer *records, struct bytes kallsyms);

void put_thread_name(byte_buffer *records, uint32_t pid, uint32_t tid, const char *name, uint64_t time);

// The names of all its threads.
void put_thread_names(byte_buffer *records, uint32_t pid);

// Its executable mappings, but for those whose lines are in `known`, which may be NULL. They are added to it.
void put_mappings(byte_buffer *records, uint32_t pid, uint64_t time, struct string_table *known);

// As a string to free(), or NULL.
char *thread_name(uint32_t pid, uint32_t tid);
