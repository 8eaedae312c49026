// The very bytes that ran, and the functions that they belong to. All threads share one of these.
#pragma once

#include "process/resolver.h"
#include "pt/functions.h"
#include "pt/trace.h"

// The function of an instruction, and the traits of both.
struct place {
    uint32_t function;
    uint16_t traits;
};

struct function {
    struct location location; // of its start
    uint16_t traits;
};

struct traced_code {
    const struct pt_trace *trace;
    struct module_map *module_map;
    struct function_index *indexes; // by binary
    struct elf *kernel;             // the copy of its memory, or NULL
    pthread_mutex_t lock;
    TABLE(struct function) functions; // numbered as threads come upon them
};

enum { LONGEST_CODE = 1024 };

struct code_excerpt {
    struct place place;
    bool is_code; // as far as the recording knows, even if its bytes are missing
    uint64_t function_end;
    size_t size;
    uint8_t bytes[LONGEST_CODE];
};

void traced_code_init(struct traced_code *code, const struct pt_trace *trace, struct module_map *module_map);
void traced_code_free(struct traced_code *code);

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

// The kernel's for one of its addresses. A trace's clock lags a little, so if `space` has nothing there, this gives the
// first of the next few that does.
struct address_space space_holding(const struct traced_code *code, struct address_space space, uint64_t address);

// `poke_count` says how many of the trace's pokes have happened.
void read_code(struct traced_code *code, const struct address_space *space, size_t poke_count, uint64_t address,
               struct code_excerpt *excerpt);

uint32_t intern_function(struct traced_code *code, struct location location);
struct location function_location(struct traced_code *code, uint32_t function);
