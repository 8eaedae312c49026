// Tells where a module's file came from. That decides whether its user can rebuild it, and where its debug info is.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"

enum origin {
    ORIGIN_UNKNOWN, // The input came with its names, and the file was not looked at.
    ORIGIN_KERNEL,
    ORIGIN_DOTNET,       // its own native code, or an assembly
    ORIGIN_DISTRIBUTION, // a package of the system's
    ORIGIN_PREBUILT,     // a runtime, or a file that another package manager has installed
    // The user has built it, from this language.
    ORIGIN_GO,
    ORIGIN_RUST,
    ORIGIN_C,
};

enum origin origin_of(const struct profile *profile, const struct module *module);

// Returns the name of the Debian package that installed a file, or NULL. It reads all of dpkg's lists, so it is slow.
const char *package_of_file(const char *path, struct arena *arena);
