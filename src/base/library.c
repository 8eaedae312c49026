#include "base/library.h"

#include "base/file.h"

#include <dlfcn.h>
#include <errno.h>

#ifndef PERFLAME_STATIC // see cli/static_build.c

// The loader gives its reason only as text.
static void report_if_shortage(const char *soname)
{
    const char *reason = dlerror();
    if (reason && strstr(reason, strerror(EMFILE)))
        file_on_shortage(soname, EMFILE);
    else if (reason && (strstr(reason, strerror(ENOMEM)) || strstr(reason, "failed to map segment") ||
                        strstr(reason, "cannot map zero-fill pages")))
        file_on_shortage(soname, ENOMEM);
}

bool load_library(const char *soname, const struct library_function *functions, size_t count)
{
    void *library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        report_if_shortage(soname);
    for (size_t i = 0; library && i < count; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function)
            return false;
        memcpy(functions[i].pointer, &function, sizeof function);
    }
    return library != NULL;
}

#endif
