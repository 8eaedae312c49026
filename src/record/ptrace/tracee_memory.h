// Reads and writes the memory of a thread that we may trace.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Fails unless all `size` bytes can be read. It uses /proc, because a seccomp filter that allows ptrace may still
// forbid process_vm_readv().
bool tracee_read(uint32_t tid, uint64_t address, void *into, size_t size);

// Writes to the memory of a stopped thread, even where that is read-only. Fails unless all `size` bytes are written.
bool tracee_write(uint32_t tid, uint64_t address, const void *bytes, size_t size);

// Returns an entry of the process's auxiliary vector, such as AT_EUID, or 0 if it has none of that type.
uint64_t tracee_auxiliary_value(uint32_t tid, uint64_t type);
