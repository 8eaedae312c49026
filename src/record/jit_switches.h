// Gets runtimes to write their perf maps: by environment variables for a command that we start, and by asking a JVM
// that already runs.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

// A zeroed set changes nothing.
struct jit_switches {
    string_vector settings; // NAME=VALUE
    bool user_wants_maps;   // The user has asked for maps too, so they are not ours to delete.
    struct arena arena;
};

// Chooses the variables to set for a command that we start. The user's own settings win.
void jit_switches_choose(struct jit_switches *switches, char *const *command);
void jit_switches_free(struct jit_switches *switches);

// Asks a running HotSpot JVM to write its map, as `jcmd PID Compiler.perfmap` does. Returns NULL, or a constant string
// that says why it did not.
const char *jvm_ask_for_map(uint32_t pid);
