#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#ifndef PERFLAME_STATIC // see cli/static_build.c

bool load_library(const char *soname, const struct library_function *functions, size_t count)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; library && i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return false;
        memcpy(functions[i].pointer, &function, sizeof function);
    }
    return library != NULL;
}

#endif
