// All the code that a recording's processes mapped: a binary for each distinct file, and each process's JIT code. The
// map owns both, and opens their files on demand.
#pragma once

#include "process/location.h"
#include "process/tasks.h"
#include "runtime/perf_map/jit_code.h"
#include "symbols/kernel.h"

enum { KERNEL_BINARY = 0 };

struct jit_module {
    uint32_t pid;
    bool compiles; // The process has mapped anonymous code or a jitdump.
    struct jit_code *code;
    struct jit_code *inherited; // the code of its nearest ancestor that compiles, or NULL
};

struct module_map {
    const struct tasks *tasks;
    struct search_context *search;
    bool monotonic;         // the samples' clock is CLOCK_MONOTONIC
    bool keeps_jit_offsets; // Each instruction of a jitdump's code is a location, and not only each function.
    struct kernel kernel;
    VECTOR(struct binary *) binaries;
    index_vector file_binaries; // by mapped file: its binary, or NONE
    TABLE(struct jit_module) jits;
    size_t mappings_seen, tasks_seen, comms_seen;
};

// Starts with the kernel as the only binary. `tasks` and `search` must outlive the map.
void module_map_init(struct module_map *module_map, const struct tasks *tasks, struct search_context *search,
                     const struct build_id *kernel_id, bool monotonic);

// Takes in the mappings that `tasks` has gained. No other thread may use the map meanwhile.
void module_map_update(struct module_map *module_map);

// Adds a binary that none of the tasks' mappings stands for, and returns its number. Its path must outlive the map.
uint32_t module_map_add_binary(struct module_map *module_map, struct binary_identity identity);

// Returns the function of a LOCATION_JIT whose address is not NONE.
static inline const struct jit_function *module_map_jit_function(const struct module_map *module_map,
                                                                 struct location location)
{
    return &module_map->jits.items[location.source].code->table.functions.items[(uint32_t)location.address];
}

// Returns the position in its jitdump of such a location's instruction, or 0 if that is not known.
static inline uint64_t module_map_jit_position(const struct module_map *module_map, struct location location)
{
    uint64_t function = module_map->keeps_jit_offsets ? module_map_jit_function(module_map, location)->position : 0;
    return function + (location.address >> 32);
}

void module_map_free(struct module_map *module_map);
