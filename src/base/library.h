// Loads rarely used libraries on demand, so that they cost nothing at start-up and need not be installed.
#pragma once

#include "base/memory.h"

struct library_function {
    const char *name;
    void *pointer; // to the function pointer that is to be set
};

// Sets each function's pointer. Fails if the library or any of the functions is absent. The library stays loaded.
bool load_library(const char *soname, const struct library_function *functions, size_t count);
