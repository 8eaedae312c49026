// Getting runtimes to write their perf maps.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

// A zeroed one changes nothing.
struct jit_switches {
    string_vector settings; // NAME=VALUE
    bool
        user_wants_maps; // the environment or the command line already asks for one, so the maps are not ours to delete
    struct arena arena;
};

// What to set for a command that we start. The user's own settings win.
void jit_switches_choose(struct jit_switches *switches, char *const *command);
void jit_switches_free(struct jit_switches *switches);

// Asks a running HotSpot JVM to write its map, as `jcmd PID Compiler.perfmap` does. Returns why not, or NULL.
const char *ask_jvm_for_map(uint32_t pid);
