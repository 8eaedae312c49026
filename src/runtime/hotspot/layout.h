// Where HotSpot keeps what we read. libjvm describes its own structures in the tables gHotSpotVMStructs and
// gHotSpotVMTypes, which it fills when it is loaded.
#pragma once

#include "runtime/runtime.h"

// What a libjvm file says of itself. The addresses are those in the file.
struct hotspot_binary {
    unsigned version;   // of the JDK, such as 17
    uint64_t stub_list; // of StubCodeDesc::_list; 0 if the file is stripped
    struct exported_table {
        uint64_t entries, stride;                 // the variables that hold these
        uint64_t type_name, name, value, address; // the variables that hold the offsets of an entry's members
    } structs, types;
};

// Each member is a field's offset, a static field's address or a type's size, or is ABSENT from this version.
#define ABSENT UINT64_MAX

struct hotspot_layout {
    struct {
        uint64_t heaps, heap, call_stub_return, interpreter, flags, flag_count;
    } statics;
    struct {
        uint64_t length, data;
    } array;
    struct {
        uint64_t low_boundary, high_boundary;
    } space;
    struct {
        uint64_t memory, segment_map, segment_shift;
    } code_heap;
    struct {
        uint64_t used, size;
    } heap_block;
    struct {
        uint64_t name, size, frame_size, frame_complete, data_offset;
        uint64_t code_begin;                                  // up to JDK 22
        uint64_t code_offset;                                 // from JDK 23
        uint64_t mutable_data, mutable_size, relocation_size; // from JDK 25
    } blob;
    struct {
        uint64_t method, compile_id, original_pc, stub_offset, exception_offset, metadata_offset, pcs_offset;
        uint64_t deopt_handler, deopt_method_handle_handler;    // addresses up to JDK 22, and then offsets
        uint64_t scopes_begin, dependencies_offset;             // up to JDK 22
        uint64_t immutable_data, immutable_size, scopes_offset; // from JDK 23
    } nmethod;
    struct {
        uint64_t pc_offset, scope_offset, size;
    } pc_descriptor;
    struct {
        uint64_t buffer, end;
    } stub_queue;
    struct {
        uint64_t size, description;
    } codelet;
    struct {
        uint64_t const_method;
    } method;
    struct {
        uint64_t constants, flags, code_size, name_index, total_size, size;
    } const_method;
    struct {
        uint64_t holder, cache, source_file_index, size;
    } constant_pool;
    struct {
        uint64_t name, source_file_index;
    } klass;
    struct {
        uint64_t length, body;
        uint64_t length_and_count; // in JDK 12 to 14
    } symbol;
    struct {
        uint64_t collections;
    } heap;
    struct {
        uint64_t name, address, size;
    } flag;
};

// Returns false unless the file is HotSpot's. The version is 0 if the file does not tell it.
bool hotspot_binary_read(struct elf *elf, struct hotspot_binary *binary);

// Reads a process's tables. Returns false if they lack something that every version has.
bool hotspot_layout_read(const struct runtime_process *process, struct hotspot_layout *layout);

// Returns the text of a string constant of libjvm, which lasts as long as the binary, or NULL if there is none at this
// address in the process.
const char *hotspot_constant(const struct runtime_process *process, uint64_t address);
