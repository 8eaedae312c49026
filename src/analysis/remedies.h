// What to tell users to do, by language, runtime and package.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

struct remedy {
    const char *advice, *command;
};

// For code in `module` that breaks a chain of frame pointers.
struct remedy frame_pointer_remedy(const struct profile *profile, const struct module *module);

// For code in `module` through which a copy of the stack cannot be unwound.
struct remedy unwind_table_remedy(const struct profile *profile, const struct module *module);

// For a module that has frames without names.
struct remedy naming_remedy(const struct profile *profile, const struct module *module, struct arena *arena);
