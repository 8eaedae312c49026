// Chooses the advice and the shell command that would fix a module's problem, by its language, runtime and package.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

struct remedy {
    const char *advice, *command;
};

// Returns the remedy for code that breaks the chain of frame pointers.
struct remedy frame_pointer_remedy(const struct profile *profile, const struct module *module);

// Returns the remedy for code that lacks call frame information.
struct remedy unwind_table_remedy(const struct profile *profile, const struct module *module);

// Returns the remedy for a module that has frames without names. Its texts are static or in `arena`.
struct remedy naming_remedy(const struct profile *profile, const struct module *module, struct arena *arena);
