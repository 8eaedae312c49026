// Finds the bytes that a trace executed, in ELF files, jitdumps and the copy of the kernel, and numbers the functions
// that they belong to. All decoding threads share one traced_code.
#pragma once

#include "process/resolver.h"
#include "pt/functions.h"
#include "pt/trace.h"

// The function that holds an instruction, with the traits (enum trait) of the function and of the instruction.
struct pt_place {
    uint32_t function;
    uint16_t traits;
};

struct pt_function {
    struct location location; // of its start
    uint16_t traits;
};

struct traced_code {
    const struct pt_trace *trace;
    struct module_map *module_map;
    struct function_index *indexes;      // by binary
    struct elf *kernel;                  // the recording's kcore, or NULL
    pthread_mutex_t lock;                // guards `functions`
    TABLE(struct pt_function) functions; // numbered in the order in which threads find them
};

enum { LONGEST_CODE = 1024 };

// A copy of the code from some address on. `size` is 0 if the bytes were not found.
struct code_excerpt {
    struct pt_place place;
    bool is_code; // the recording maps code there, even if its bytes are missing
    uint64_t function_end;
    size_t size;
    uint8_t bytes[LONGEST_CODE];
};

// Borrows `trace` and `module_map`, which must outlive `code`.
void traced_code_init(struct traced_code *code, const struct pt_trace *trace, struct module_map *module_map);
void traced_code_free(struct traced_code *code);

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

// Returns the address space in which to look `address` up, which for a kernel address is the kernel's. A trace's clock
// lags a little, so if `space` maps nothing there, this returns the first of its next few versions that does.
struct address_space space_holding(const struct traced_code *code, struct address_space space, uint64_t address);

// Fills `excerpt` with the code at `address`, as it was after the first `poke_count` of the trace's text pokes.
void read_code(struct traced_code *code, const struct address_space *space, size_t poke_count, uint64_t address,
               struct code_excerpt *excerpt);

// These convert between a function's number and the location of its start. Any thread may call them.
uint32_t intern_function(struct traced_code *code, struct location location);
struct location function_location(struct traced_code *code, uint32_t function);
