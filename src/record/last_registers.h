// Remembers the user registers with which each thread last left the CPU. /proc shows only two of a blocked thread's,
// and a stack that is based on a frame pointer cannot be unwound from those.
#pragma once

#include "base/cursor.h"
#include "base/table.h"

enum { MOST_SAMPLED_REGISTERS = 64 }; // the bits of a register mask

struct thread_registers {
    uint32_t tid, pid;
    uint64_t values[MOST_SAMPLED_REGISTERS]; // as a sample has them
};

// A zeroed table is empty. Free it with table_free().
typedef TABLE(struct thread_registers) last_registers;

void last_registers_note(last_registers *table, uint32_t pid, uint32_t tid, struct cursor registers);

// Returns the values, or NULL. The thread may have run since.
const uint64_t *last_registers_of(const last_registers *table, uint32_t tid);

// Copies those of the threads that still live to `next`, which must be empty.
void last_registers_hand_over(const last_registers *table, last_registers *next);
