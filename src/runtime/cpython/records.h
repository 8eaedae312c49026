// What a capture holds: a record of the stack, and one of each code object that is new. The BPF program includes this
// too. Nothing here is stored.
#pragma once

#include <stdint.h>

// The sizes keep each record within the 32 KB of a per-CPU BPF map's value.
enum { CPYTHON_MOST_FRAMES = 1920, CPYTHON_MOST_STEPS = 16384 };
enum { CPYTHON_NAME_SIZE = 512, CPYTHON_FILE_SIZE = 1024, CPYTHON_LINE_TABLE_SIZE = 30000 };

// A record starts with its kind. See CAPTURE_STACK in runtime.h.
enum cpython_record_kind { CPYTHON_STACK_RECORD, CPYTHON_CODE_RECORD };

enum cpython_capture_end { CPYTHON_FAILED, CPYTHON_COMPLETE, CPYTHON_TOO_DEEP };

// From 3.11 on, this offset marks the entry of a native call of the evaluator, which runs all the frames since the
// last mark. `code` is then an address in that call's stack frame.
#define CPYTHON_ENTRY_MARK UINT32_MAX

struct cpython_frame {
    uint64_t code;
    uint32_t offset; // of the instruction, in bytes
    uint32_t check;  // tells the code object from an earlier or later one at its address
};

// A record ends after its last frame. The innermost comes first.
struct cpython_stack_record {
    uint32_t kind;
    uint16_t end, count;
    struct cpython_frame frames[CPYTHON_MOST_FRAMES];
};

// Sizes are in bytes, and a width is that of a string's characters. A record ends after its line table.
struct cpython_code_record {
    uint32_t kind, check;
    uint64_t code;
    uint32_t first_line;
    uint16_t name_size, name_width, file_size, file_width;
    uint32_t line_table_size;
    uint8_t name[CPYTHON_NAME_SIZE], file[CPYTHON_FILE_SIZE], line_table[CPYTHON_LINE_TABLE_SIZE];
};
