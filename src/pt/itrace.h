// How a trace is turned into samples, and the parser of the --itrace option that chooses it.
#pragma once

#include "base/error.h"

#include <stdint.h>

struct pt_sampling {
    enum sampling_kind {
        SAMPLING_NONE, // exact, by function
        SAMPLING_ALL,  // exact, by instruction
        SAMPLING_INSTRUCTIONS,
        SAMPLING_TIME,
        SAMPLING_TICKS, // comes from itrace_parse(), and must be converted to SAMPLING_TIME before decoding
    } kind;
    uint64_t period; // in instructions, nanoseconds or TSC ticks
};

// Parses perf's syntax, such as "i100usg". On failure, the error says what is accepted.
bool itrace_parse(const char *text, struct pt_sampling *sampling, struct error *error);
