// A step is a move from one function to another, with its time, and a path is the steps of one segment. Steps need no
// knowledge of the stack, which is why segments can be followed in parallel.
#pragma once

#include "pt/code.h"

// The order matters: the code compares kinds by range.
enum step_kind {
    STEP_CALL,       // `address` is where it will return to
    STEP_INNER_CALL, // the same, within one function: a retpoline
    STEP_FAR_CALL,   // the same, for a system call or an interrupt
    STEP_RETURN,     // for these six, `address` is the destination
    STEP_FAR_RETURN,
    STEP_JUMP,
    STEP_INDIRECT_JUMP,
    STEP_NONLOCAL_JUMP, // an indirect jump with another stack pointer, or an aborted transaction
    STEP_FALL,          // off the end of a function
    // The steps up to the next of these two belong to one thread, whose pid and tid are the halves of `address`.
    STEP_THREAD,
    STEP_LIKELY_THREAD, // the thread had the CPU during a gap, and may not be a traced one
    STEP_RESUME,        // tracing resumed at `address`
    STEP_PAUSE,         // tracing stopped, to resume at `address`; that is 0 if the function left for untraced code
    STEP_GAP,           // the trace cannot be followed from here
    STEP_TICK,          // the trace gave the time
    // time_steps() removes these two.
    STEP_CLOCK, // the trace gave the time outside any thread
    STEP_LIMIT, // the time was at most `time`, unless that is 0
};

struct pt_step {
    uint64_t address, time;
    uint64_t instructions; // before it, in its segment
    uint32_t function;     // the destination, with its traits
    uint16_t traits;
    uint8_t kind; // enum step_kind
};

static inline struct pt_step make_step(enum step_kind kind, uint64_t address, uint64_t instructions,
                                       struct pt_place place)
{
    return (struct pt_step){address, 0, instructions, place.function, place.traits, (uint8_t)kind};
}

static inline struct pt_place place_of_step(const struct pt_step *step)
{
    return (struct pt_place){step->function, step->traits};
}

// Instructions that ran one after the other, without a taken branch.
struct instruction_run {
    uint64_t address;
    uint32_t instructions, is_64_bit;
};

// A zeroed path is empty.
struct pt_path {
    VECTOR(struct pt_step) steps;
    VECTOR(struct instruction_run) runs; // all its instructions, if the walk keeps runs
    bool needs_pace;                     // some instructions are followed by no tick
};

// Gives each step a time, by spreading the time between two ticks evenly over the instructions between them. Removes
// the ticks unless `keeps_ticks` is set. Returns the number of intervals between ticks.
uint64_t time_steps(struct pt_path *path, bool keeps_ticks);

static inline void path_free(struct pt_path *path)
{
    vector_free(&path->steps);
    vector_free(&path->runs);
}
