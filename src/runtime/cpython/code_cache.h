// Names captured frames from copies of their code objects. One cache serves all the processes of a binary, because a
// frame's check tells their code objects apart; so a child needs no copies of what it has inherited.
#pragma once

#include "base/arena.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/records.h"
#include "runtime/runtime.h"

struct cached_code {
    struct cpython_frame key; // with an offset of 0
    const char *name, *file;  // The name is NULL for code that is the interpreter's own.
    uint32_t first_line;
    struct bytes line_table;
};

struct cached_frame {
    struct cpython_frame key;
    uint64_t address;
};

// A zeroed cache is empty.
struct cpython_code_cache {
    TABLE(struct cached_code) codes;
    TABLE(struct cached_frame) frames;
    struct arena arena;
    size_t size; // of the copies
};

// Takes in a process's code record. A damaged one is ignored.
void cpython_code_cache_add(struct cpython_code_cache *cache, uint32_t pid, struct bytes bytes);

// Returns the frame's address, as runtime_frame() does, or 0 if the frame is not to be shown. A code object that has no
// copy is read from the process, and the frame is unnamed if that is too late.
uint64_t cpython_code_cache_name(struct cpython_code_cache *cache, const struct runtime_process *process,
                                 const struct cpython_target *target, struct cpython_frame frame);

void cpython_code_cache_free(struct cpython_code_cache *cache);
