// The registers and the memory of one frame, while a stack copy is being unwound.
#pragma once

#include "unwind/rule.h"

// A source of stack memory other than the copy. `load` reads `size` bytes, and returns false if it cannot.
struct stack_reader {
    bool (*load)(struct stack_reader *reader, uint64_t address, size_t size, uint64_t *value);
};

struct stack_copy {
    uint64_t address;
    struct bytes bytes;
};

struct unwind_state {
    const struct architecture *architecture;
    uint64_t registers[REGISTER_COUNT];
    uint64_t known; // a bit for each register
    // The program counter is the sampled or interrupted instruction, not a return address.
    bool is_exact;
    struct cursor stack;
    uint64_t stack_address;           // where the copy starts
    struct stack_copy other_stack;    // may be empty
    struct stack_reader *beyond_copy; // may be NULL
    bool ran_off_copy;
};

// Returns the address by which to look the frame up. A return address may lie past the end of the calling function.
static inline uint64_t unwind_lookup_address(const struct unwind_state *state)
{
    return state->registers[state->architecture->program_counter] - !state->is_exact;
}

// Reads a register. Returns false if its value is not known.
static inline bool unwind_register(const struct unwind_state *state, uint64_t number, uint64_t *value)
{
    if (number >= REGISTER_COUNT || !(state->known >> number & 1))
        return false;
    *value = state->registers[number];
    return true;
}

static inline void unwind_set_register(struct unwind_state *state, uint8_t number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= UINT64_C(1) << number;
}

// Reads stack memory. Returns false if it is not there, and sets `ran_off_copy` if it lies above the copy.
static inline bool unwind_load(struct unwind_state *state, uint64_t address, size_t size, uint64_t *value)
{
    struct cursor cursor = state->stack;
    cursor_skip(&cursor, address - state->stack_address);
    if (cursor_left(&cursor) < size && state->other_stack.bytes.size)
        cursor = cursor_at(state->other_stack.bytes, address - state->other_stack.address, false);
    *value = size == 8 ? read_u64(&cursor) : read_sized(&cursor, size);
    if (!cursor.failed || (state->beyond_copy && state->beyond_copy->load(state->beyond_copy, address, size, value)))
        return true;
    state->ran_off_copy |= address >= state->stack_address;
    return false;
}
