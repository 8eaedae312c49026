// Chooses the advice and the shell command that would fix a module's problem, by its language, runtime and origin.
// All such advice comes from here.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

struct remedy {
    const char *advice, *command;
};

// What embeds wasmtime, which decides how its perf map is switched on. A later value tells more than an earlier one.
enum wasmtime_host { NO_WASMTIME, WASMTIME_IN_RUST, WASMTIME_IN_C, WASMTIME_IN_PYTHON, WASMTIME_IN_SUBSTRATE };

// Returns, for each module, the enum wasmtime_host that calls its unnamed code; as an array to free().
uint8_t *find_wasmtime_hosts(const struct profile *profile);

// Whether a module is a file of code that a runtime compiled ahead of time, which only that runtime can name.
bool is_precompiled(const struct profile *profile, const struct module *module);

// The runtimes whose frames the recorder has read. To find them takes a pass over all modules.
struct read_runtimes {
    unsigned bits;
};

struct read_runtimes find_read_runtimes(const struct profile *profile);

// Whether a module stands for runtime frames, or is other JIT code of a runtime whose frames were read.
bool is_read_from_outside(const struct profile *profile, const struct module *module, struct read_runtimes read);

// Returns the remedy for runtime frames that could not be read in time, or could not be proven.
struct remedy runtime_reading_remedy(void);

// Returns the remedy for samples in CPython's evaluator that have no Python frames.
struct remedy python_frames_remedy(const struct profile *profile);

// Returns the remedy for code that breaks the chain of frame pointers.
struct remedy frame_pointer_remedy(const struct profile *profile, const struct module *module);

// Returns the remedy for code that lacks call frame information.
struct remedy unwind_table_remedy(const struct profile *profile, const struct module *module);

// Returns the remedy for a profile without lines, which is that of its hottest module. Its texts may lie in `arena`.
struct remedy line_remedy(const struct profile *profile, struct arena *arena);

// Returns the remedy for a module that has frames without names. Its texts are static or in `arena`.
// Finding the package of a system's file reads the lists of all packages, which takes longer than most profiles do.
struct remedy naming_remedy(const struct profile *profile, const struct module *module, enum wasmtime_host host,
                            struct read_runtimes read, bool finds_package, struct arena *arena);
