// Finds and reads the perf map and the jitdump that name one process's JIT code.
#pragma once

#include "runtime/perf_map/jit_table.h"
#include "symbols/search.h"

// Set the members up to `search`, and zero the rest. `dump_path` and `search` are borrowed.
struct jit_code {
    uint32_t pid;
    VECTOR(struct range) regions; // its anonymous executable mappings
    const char *dump_path;        // a jitdump that it mapped, or NULL
    bool monotonic;               // see jit_table_add_dump()
    bool is_young;                // it started during the recording
    struct search_context *search;
    // Filled on first use, by any thread.
    struct once sought;
    struct search_log log;
    struct file map, dump;
    char *place; // of the file used, or NULL
    struct jit_table table;
};

// Returns the table, which `jit` owns and which is empty if no file was found. The first call searches for the files.
// While recording, nothing is searched for, and the recorder fills the table.
const struct jit_table *jit_code_table(struct jit_code *jit);
void jit_code_free(struct jit_code *jit);

// Returns the pid that a live process has in its own namespace, or NONE.
uint32_t innermost_pid(uint32_t pid);
