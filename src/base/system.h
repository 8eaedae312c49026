// Small questions to /proc and /sys.
#pragma once

#include "base/vector.h"

// The file's text as a string to free(), or NULL.
char *read_text_file(const char *format, ...) PRINTF_LIKE(1, 2);

// `otherwise` if the file is absent.
long read_number_file(const char *path, long otherwise);

// The value of "Name:" in /proc/PID/status, as a string to free(), or NULL.
char *process_status(uint32_t pid, const char *name);

// Appends the entries of a folder that are numbers: processes, or a process's threads.
void list_numbered(index_vector *numbers, const char *format, ...) PRINTF_LIKE(2, 3);

void list_online_cpus(index_vector *cpus);
