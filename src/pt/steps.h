// What following a segment yields: each move from one function to another, with its time. Steps need no knowledge of
// the stack, which is why segments can be followed on all cores.
#pragma once

#include "pt/code.h"

// `place` is where it leads.
enum step_kind {
    STEP_CALL,       // `address` is where it will return to
    STEP_INNER_CALL, // the same, within one function: a retpoline
    STEP_FAR_CALL,   // the same, for a system call or an interrupt
    STEP_RETURN,     // of these six, `address` is where it leads
    STEP_FAR_RETURN,
    STEP_JUMP,
    STEP_INDIRECT_JUMP,
    STEP_LEAP, // an indirect jump with another stack pointer, or an aborted transaction
    STEP_FALL, // off the end of a function
    // The steps from here to the next of these are one thread's, whose pid and tid are the halves of `address`.
    STEP_THREAD,
    STEP_LIKELY_THREAD, // it had the CPU in a gap, and may not be a traced one
    STEP_RESUME,        // tracing went on at `address`
    STEP_PAUSE,         // it stopped, to go on at `address`; or at 0 if the function was left for untraced code
    STEP_GAP,           // it cannot be followed from here
    STEP_TICK,          // the trace told the time
    // Only until the steps have their times.
    STEP_CLOCK, // it did so outside any thread
    STEP_LIMIT, // it was at most `time`, unless that is 0
};

struct step {
    uint64_t address, time;
    uint64_t instructions; // before it, in its segment
    uint32_t function;
    uint16_t traits;
    uint8_t kind; // enum step_kind
};

static inline struct step make_step(enum step_kind kind, uint64_t address, uint64_t instructions, struct place place)
{
    return (struct step){address, 0, instructions, place.function, place.traits, (uint8_t)kind};
}

static inline struct place place_of_step(const struct step *step)
{
    return (struct place){step->function, step->traits};
}

// Instructions that ran one after the other.
struct stride {
    uint64_t address;
    uint32_t instructions, is_64_bit;
};

// One segment's.
struct path {
    VECTOR(struct step) steps;
    VECTOR(struct stride) strides; // of all its instructions, if asked for
    bool needs_pace;               // some instructions are followed by no tick
};

// Gives each step a time, by spreading that between two ticks evenly over the instructions. Returns the number of such
// intervals.
uint64_t time_steps(struct path *path, bool keeps_ticks);

static inline void path_free(struct path *path)
{
    vector_free(&path->steps);
    vector_free(&path->strides);
}
