// Small questions to /proc and /sys.
#pragma once

#include "base/byte_buffer.h"

// The file's text as a string to free(), or NULL.
char *read_text_file(const char *format, ...) PRINTF_LIKE(1, 2);

// `otherwise` if the file is absent.
long read_number_file(const char *path, long otherwise);

// The value of "Name:" in /proc/PID/status, as a string to free(), or NULL.
char *process_status(uint32_t pid, const char *name);

// R, S, D, Z and so on; X for a thread that has gone.
char thread_state(uint32_t pid, uint32_t tid);

// Whether any thread of the process still runs.
bool process_is_alive(uint32_t pid);

// Appends as much of what the thread has at the address as can be read.
void read_process_memory(byte_buffer *memory, uint32_t tid, uint64_t address, size_t size);

// Appends the entries of a folder that are numbers: processes, or a process's threads.
void list_numbered(index_vector *numbers, const char *format, ...) PRINTF_LIKE(2, 3);

// Appends the processes that the thread has started, if this kernel lists them.
void list_children(index_vector *processes, uint32_t pid, uint32_t tid);

// Appends the descendants of the processes that the list holds.
void list_descendants(index_vector *processes);

void list_online_cpus(index_vector *cpus);
