// A program that defines malloc comes before every preloaded library. If it does so only for its libraries, as rustc
// does for the compiler's, their calls are led through this library's functions all the same.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A function of the malloc family that this library defines.
struct wrapper {
    const char *name;
    void *next; // points to the function pointer that the wrapper calls
};

// Returns the program's own malloc(), or NULL.
void *redirect_own_malloc(void);

// Whether the program's own malloc() is jemalloc's, and all calls of the family can be redirected. If only some were,
// the blocks that the others free would count as leaks.
bool redirect_is_possible(const struct wrapper *wrappers, size_t count);

// Binds all modules, present and future, to the wrappers, and those to the program's functions. No module may be being
// loaded. Returns false, with nothing changed, if the system forbids it.
bool redirect(const struct wrapper *wrappers, size_t count);
