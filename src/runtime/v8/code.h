// Names the frames of compiled JavaScript: baseline, Maglev and TurboFan code. The code is found from the program
// counter, since a closure need not point to the code that runs it, as after a loop was optimized in mid-run.
#pragma once

#include "runtime/v8/bytecode.h"

enum v8_code_kind { V8_CODE_OTHER, V8_CODE_BASELINE, V8_CODE_MAGLEV, V8_CODE_TURBOFAN };

// What tells code from later code at the same address.
struct v8_code_identity {
    uint64_t object, data; // the Code, and its bytecode or deoptimization data
    uint64_t optimization_id;
};

struct v8_code {
    uint64_t start;
    struct v8_code_identity identity;
    uint64_t proven_round, proven_era;
    uint32_t serial; // It is new for each identity.
    uint32_t size;
    enum v8_code_kind kind;
    uint64_t framed_from; // Baseline code has no frame below this address.
};

struct v8_code_site {
    uint64_t address;
    uint32_t code;   // a number in `codes`
    uint32_t serial; // the code's, once the fields below have been found
    // Optimized code has `count` runtime frames in `frames`, and baseline code has the offset of a bytecode.
    uint32_t first, count, bytecode_offset;
    uint64_t valid_from; // Earlier samples may be of other optimized code that had this address.
};

// Set `bytecodes`, which is borrowed, and zero the rest. It must be cleared whenever that is.
struct v8_codes {
    struct v8_bytecodes *bytecodes;
    TABLE(struct v8_code) codes;
    TABLE(struct v8_code_site) sites;
    number_vector frames;
    uint32_t last_serial;
};

// Returns the code that holds the address, or NULL. Unless the address is known, the code must start at most `reach`
// bytes before it. The result lasts until the next call.
const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t address, uint64_t reach);

// Appends the runtime frames at an address for which v8_code_at() has just returned baseline or optimized code,
// innermost first. `frame` has zeros for what the stack does not hold. Returns false if the function is not proven.
bool v8_code_add_frames(struct v8_codes *codes, uint64_t address, struct v8_bytecode_frame frame,
                        number_vector *addresses);

void v8_codes_clear(struct v8_codes *codes);
