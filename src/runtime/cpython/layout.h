// Where one build of CPython keeps what a stack needs. The BPF program includes this too.
#pragma once

#include <stdint.h>

// Each member but the first is an offset in bytes, and 0 in a version that lacks the field.
struct cpython_layout {
    uint16_t minor; // of the version
    // _PyRuntimeState, PyInterpreterState and PyThreadState.
    uint16_t interpreters, next_interpreter, threads, next_thread, thread_id;
    uint16_t current_frame; // In 3.11 and 3.12 this leads to a _PyCFrame, which has the next two.
    uint16_t cframe_frame, previous_cframe;
    // A frame. Free-threaded builds from 3.14 on give each thread a copy of the bytecode, which has an index.
    uint16_t previous_frame, code, instruction, owner, bytecode_index;
    // A code object.
    uint16_t name, file, first_line, line_table, bytecode, bytecode_copies;
    // Any object, strings and bytes.
    uint16_t type, length, string_state, ascii_data, bytes_data;
};

// One process's interpreter.
struct cpython_target {
    uint64_t runtime, code_type;    // the addresses of _PyRuntime and PyCode_Type
    uint32_t salt;                  // differs between sets of captured code objects
    uint16_t frame_size, code_size; // how much of each must be read
    uint16_t kind_shift;            // where in a string's state its width lies
    struct cpython_layout layout;
};

// No frame or code object has a field that we need beyond this.
enum { CPYTHON_OBJECT_SIZE = 256 };
