// Takes this library out of the environment of a program that could not load it, of which the dynamic linker would
// complain on stderr, or whose seccomp filter forbids our calls.
//
// All here runs between vfork and exec too, and so allocates only on the stack.
#pragma once

#include "record/heap/preload/loadable.h"

#include <alloca.h>
#include <stddef.h>

// Returns how many bytes environment_copy() needs, or 0 if the environment can stay as it is.
size_t environment_room(struct program program, char *const *environment);

// Copies the environment without the library, and returns `copy`.
char *const *environment_copy(char *const *environment, char **copy);

// Takes the library out of one NAME=VALUE, in place. environment_room() must have been called.
void environment_remove_library(char *setting);

// Gives the environment for a program. A copy lasts until the calling function returns.
#define ENVIRONMENT_FOR(environment, ...)                                                                              \
    ({                                                                                                                 \
        size_t room = environment_room((struct program){__VA_ARGS__}, environment);                                    \
        room ? environment_copy(environment, alloca(room)) : (environment);                                            \
    })
