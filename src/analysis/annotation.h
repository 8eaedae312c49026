// Weighs the lines, instructions, inlined calls and loops of a function. The profile must have addresses and lines.
#pragma once

#include "analysis/loops.h"
#include "base/error.h"

// A function as it lies in memory, with all that is inlined into it.
struct annotated_function {
    struct function_key {
        uint32_t name, module;
    } key;
    struct cost cost;
    index_vector frames;
    number_vector addresses; // those of its frames, sorted; empty for a script's function, and without a jitdump
};

typedef VECTOR(struct annotated_function) annotated_functions;

struct annotated_line {
    struct line_key {
        uint32_t function, file, line;
    } key;
    struct cost cost;
};

struct inlined_call {
    struct inlined_key {
        uint32_t caller; // another of these, or NONE for the function itself
        uint32_t name;
        uint32_t file, line; // of the call
    } key;
    struct cost cost;
    index_vector instructions; // those with samples, in it and in the calls within it
};

// Set `function`, which is borrowed, and `listing` if there is one. Zero the rest.
struct annotation {
    const struct annotated_function *function;
    struct listing listing;
    struct instruction_costs costs;      // of the listing's instructions
    VECTOR(struct annotated_line) lines; // those with samples, by file and number
    TABLE(struct inlined_call) inlined;
    loop_vector loops;
};

// Finds the functions whose own or inlined names match, or all for NULL. Those with the most self weight come first.
// Fails if there are none. The caller frees the list either way.
bool annotated_functions_find(annotated_functions *functions, const struct profile *profile, const char *pattern,
                              struct error *error);
void annotated_functions_free(annotated_functions *functions);

void annotation_weigh(struct annotation *annotation, const struct profile *profile);
void annotation_free(struct annotation *annotation);

// Returns a shown event whose samples point past the instruction that caused them, or NULL.
const char *imprecise_event(const struct profile *profile);
