// Finds a frame's caller by running its code forward. HotSpot describes frames only at the calls where it may itself
// have to walk them, and not in prologues, epilogues, adapters or stubs. But every path from an instruction leaves the
// stack as its callers expect, so any one of them shows where they are.
//
// The emulator follows both ways of each branch and steps over calls. It tracks only what moves whole words between
// the registers and the stack.
#pragma once

#include "object/x86_encoding.h"
#include "unwind/state.h"

// A word whose value may not be known.
struct word {
    uint64_t value;
    bool is_known;
};

static inline struct word word_plus(struct word word, uint64_t offset)
{
    return (struct word){word.value + offset, word.is_known};
}

// The state on one path through the code.
struct emulated_path {
    uint64_t pc;
    struct word registers[X86_REGISTER_COUNT];
    size_t store_count;
    bool has_left_frame; // It has run `leave`.
};

enum emulator_event {
    EMULATOR_DONE,          // No path is left, or no fuel.
    EMULATOR_GOAL,          // The path has reached `goal`, and ends.
    EMULATOR_CALL,          // A call has returned to `path.pc`. The path goes on from there.
    EMULATOR_RETURN,        // The path ends before a `ret`.
    EMULATOR_JUMP,          // It ends at a direct jump out of the code.
    EMULATOR_JUMP_REGISTER, // It ends at a jump to the address in `jump_register`.
    EMULATOR_JUMP_MEMORY,   // It ends at a jump through memory.
};

enum { EMULATOR_BRANCHES = 32, EMULATOR_STORES = 128, EMULATOR_VISITED_WORDS = 128 };

struct emulator {
    // The caller may change these after emulator_begin().
    uint64_t goal; // an address, or 0
    size_t fuel;   // how many more instructions it may run

    // These describe the last event.
    struct emulated_path path;
    enum x86_register jump_register;

    struct unwind_state *state; // the frame at which it began

    // The rest is private.
    struct bytes code;
    uint64_t code_address, first_stack_pointer;
    bool has_path;
    size_t branch_count;
    struct emulated_path branches[EMULATOR_BRANCHES]; // yet to be followed
    struct emulated_store {
        uint64_t address;
        struct word word;
    } stores[EMULATOR_STORES];
    uint64_t visited[EMULATOR_VISITED_WORDS]; // a bit for each jump, by the low bits of its address
};

// Starts at the frame in `state`, whose stack pointer must be known. Both `state` and `code` are borrowed.
void emulator_begin(struct emulator *emulator, struct unwind_state *state, struct bytes code, uint64_t code_address,
                    size_t fuel);

// Runs until the next event.
enum emulator_event emulator_run(struct emulator *emulator);

// Returns the word at `offset` from the address in a register, as the current path sees the stack.
struct word emulator_load(struct emulator *emulator, enum x86_register base, uint64_t offset);

// Returns a register of an unwinder's frame, which has other numbers for them.
struct word frame_register(const struct unwind_state *state, enum x86_register number);
void frame_set_register(struct unwind_state *state, enum x86_register number, struct word word);
