// Names JavaScript functions, and finds their lines. A function is known by its script's number and its own number
// within that script, which V8 never reuses, so a name cannot outlive its function as one known by an address could.
#pragma once

#include "runtime/v8/collector.h"

struct v8_script_key {
    uint64_t address; // Each worker thread numbers its scripts from the start.
    uint32_t id, length;
};

struct v8_script {
    struct v8_script_key key;
    uint32_t file;             // in `strings`
    int32_t line_offset;       // how many lines of the file come before the script
    number_vector line_starts; // empty if the source cannot be read
};

struct v8_function_key {
    uint32_t script, id;
};

struct v8_function {
    struct v8_function_key key;
    uint32_t name; // in `strings`
};

// Once the scripts have more lines than this, no script is added until the table is cleared.
enum { V8_MOST_LINES = 1 << 23 };

// Set the first three, which are borrowed, and zero the rest.
struct v8_functions {
    struct v8_heap *heap;
    const struct runtime_process *process;
    struct v8_collector *collector;
    TABLE(struct v8_script) scripts;
    TABLE(struct v8_function) functions;
    struct string_table strings;
    size_t line_count;
};

// Returns the number of the function that a SharedFunctionInfo describes, or NONE if it cannot be read, or is
// new and may not be the sample's.
uint32_t v8_function_of(struct v8_functions *functions, uint64_t shared);

// Whether two numbers stand for one function, as they do after the collector has moved its script.
bool v8_functions_are_alike(const struct v8_functions *functions, uint32_t a, uint32_t b);

// Returns a runtime frame for a position in the function's script. With NONE it has no line.
uint64_t v8_function_frame(const struct v8_functions *functions, uint32_t function, uint32_t position, bool is_inlined);

// Forgets all the functions. The table can then be used again.
void v8_functions_clear(struct v8_functions *functions);
