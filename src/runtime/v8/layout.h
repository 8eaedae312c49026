// Where one build of V8 keeps what we read. Most of it comes from the v8dbg_* constants that node exports for
// debuggers, and the rest from V8's version. Offsets count from the start of an object.
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/builtins.h"

// A type that a version does not have is 0, which is that of a string.
struct v8_types {
    uint32_t shared, scope_info, script, debug_info, interpreter_data, bytecode, code, instruction_stream;
    uint32_t byte_array, trusted_byte_array, shared_wrapper;
    uint32_t fixed_array, trusted_fixed_array, protected_fixed_array, weak_array, trusted_weak_array;
};

struct v8_layout {
    struct v8_types types;
    struct {
        uint32_t in_isolate, collections;
    } heap;
    struct {
        uint32_t shared;
    } closure; // JSFunction
    struct {
        uint32_t scope_info, script, flags;
    } shared; // SharedFunctionInfo
    struct {
        uint32_t first_variable; // in words after the map
    } scope_info;
    struct {
        uint32_t positions, instructions;
    } bytecode; // BytecodeArray
    struct {
        // The header that precedes the instructions is an InstructionStream, or in older versions the Code itself.
        uint32_t header_size;
        uint32_t data, positions, flags, size, start;
        uint32_t baseline_kind;
    } code;
    struct {
        uint32_t literals, optimization_id, shared, inlinings; // These are indexes.
    } deoptimization;
    struct {
        uint32_t safepoint_count;    // its place in the header of the table
        struct bytes operand_counts; // four bytes for each opcode of a translation; may be empty
    } maglev;
    bool has_breakable_positions; // Position tables have two flags in the low bits of each code offset.
    struct bytes bytecode_sizes;  // one byte for each bytecode, for each of three operand widths; may be empty
    struct v8_builtins builtins;
};

// These are the `detect` and `free_layout` of struct runtime_type.
bool v8_layout_detect(struct runtime_binary *binary);
void v8_layout_free(void *layout);
