// What all searches for one recording's symbols share: the user's options, the places to look in, and the facts against
// which files are validated.
#pragma once

#include "symbols/debuginfod.h"
#include "symbols/search_log.h"

// A --map option.
struct map_option {
    uint32_t pid; // NONE for every process
    const char *path;
};

// The user's options. Any member may be NULL or empty.
struct search_options {
    const char *symfs, *kallsyms, *vmlinux;
    string_vector debug_directories;
    VECTOR(struct map_option) maps;
};

// The strings are borrowed. The owner must free `debuginfod`.
struct search_context {
    const struct search_options *options;
    const char *symbols_folder; // the symbols folder, or NULL
    const char *perf_cache;     // ~/.debug, or NULL
    const char *folder;         // the recording itself if it is a folder, or NULL
    const char *kernel_release, *host;
    bool same_kernel;     // this machine runs the kernel that was recorded
    bool while_recording; // nothing slow is tried, and JIT tables are left for the recorder to fill
    // When the recording ended and began, in nanoseconds since 1970, rounded outwards, or 0 if unknown. `recorded_from`
    // is known only for the original file that the recorder wrote. A time in the recording's clock plus `wall_offset`
    // is then an upper bound of the time on the wall clock.
    uint64_t recorded_until, recorded_from, wall_offset;
    struct debuginfod debuginfod;
};
