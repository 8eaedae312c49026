// perf's conversion keeps only the start of a mapping. The mapped file tells the rest.
#pragma once

#include "base/string_table.h"

struct bare_map {
    uint64_t start, time;
    uint32_t pid, tid, path;
    uint64_t size, offset; // the result
};

typedef VECTOR(struct bare_map) bare_maps;

// Where there is no file, a mapping is taken to reach to its process's next. The order changes. `symfs` may be NULL.
void complete_maps(bare_maps *maps, const struct string_table *paths, const char *symfs);
