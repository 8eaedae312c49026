// Recovers the sizes and file offsets of mappings from the mapped files, since `perf data convert` keeps only their
// start addresses.
#pragma once

#include "base/string_table.h"

struct bare_map {
    uint64_t start, time;
    uint32_t pid, tid, path;
    uint64_t size, offset; // bare_maps_complete() sets these
};

typedef VECTOR(struct bare_map) bare_maps;

// Sorts the mappings and completes each. A mapping whose file is missing is taken to reach to the next mapping of its
// process. `symfs` may be NULL.
void bare_maps_complete(bare_maps *maps, const struct string_table *paths, const char *symfs);
