// The static build's load_library(). A static program's dlopen() works only beside the very C library that it was
// linked with, so it loads nothing.
#include "base/library.h"
#include "cli/messages.h"

#ifdef PERFLAME_STATIC

bool load_library(const char *soname, const struct library_function *functions, size_t count)
{
    (void)functions, (void)count;
    print_warning("this static build cannot load %s, even if it is installed. Use the packaged perflame", soname);
    return false;
}

#endif
