// Gets the runtimes that we cannot read from outside to name their code: by environment variables for a command that we
// start, and by asking a .NET process that already runs.
#pragma once

#include "base/vector.h"
#include "record/dotnet.h"
#include "record/logger.h"

enum jit_runtime { JIT_DOTNET, JIT_WASMTIME, JIT_RUNTIME_COUNT };

// Substrate's executor reads this variable. wasmtime itself reads none.
#define WASMTIME_VARIABLE "WASMTIME_PROFILING_STRATEGY"

// Set `logger`, and leave the rest zeroed. Segments are finished one at a time, so they can share the set.
struct jit_switches {
    const struct logger *logger;
    string_vector settings;         // NAME=VALUE
    bool is_set[JIT_RUNTIME_COUNT]; // We have switched on this runtime's files, so they are ours to delete.
    bool asks_dotnet_for_map;       // and not for a jitdump
    bool was_told[JIT_RUNTIME_COUNT];
    VECTOR(struct dotnet_request) requests;
};

// Chooses the variables to set for a command that we start. The user's own settings win.
void jit_switches_choose(struct jit_switches *switches);

// Tells the user, once, that a runtime has run with a variable of ours.
void jit_switches_tell(struct jit_switches *switches, enum jit_runtime runtime);

// Asks those of the processes that run .NET to name their code. A failure becomes a warning.
void jit_switches_ask(struct jit_switches *switches, const index_vector *processes);

// Returns the request that a process has had, or NULL.
struct dotnet_request *jit_switches_request_of(const struct jit_switches *switches, uint32_t pid);

// Ends the requests, and frees the set. If there is a recording, files that it has not saved are left for its readers.
void jit_switches_close(struct jit_switches *switches, bool has_recording);
