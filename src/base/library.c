#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

#ifdef PERFLAME_STATIC

// A static program's dlopen() works only beside the very C library that it was linked with.
bool can_load_libraries(void)
{
    return false;
}

bool load_library(const char *soname, const struct library_function *functions, size_t count)
{
    (void)soname, (void)functions, (void)count;
    return false;
}

#else

bool can_load_libraries(void)
{
    return true;
}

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
