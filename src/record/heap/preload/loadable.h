// Tells whether a program that this process is about to start could load this library.
#pragma once

#include <stdbool.h>

struct program {
    int folder;       // as for openat(); with an empty path, it is the file itself
    const char *path; // It may be NULL, which exec refuses.
    bool searches;    // A path without a slash is looked up in PATH.
};

// Returns false if the library is out of reach, as after chroot() or setuid(), or if the program is for another kind of
// processor. It leaves errno alone, and may be called between vfork and exec.
bool can_load(struct program program, const char *library);
