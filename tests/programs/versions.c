// Built with -DWORK=NAME, a program or library that spends MILLISECONDS in a function of that name. Without it, a
// program that takes a path and several such libraries: it writes each over the path, in place, and runs it from there.
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef WORK

FRAME void WORK(void)
{
    spin(MILLISECONDS);
}

FRAME void run(void)
{
    WORK();
    STAY();
}

int main(void)
{
    run();
    return 0;
}

#else

static void overwrite(const char *path, const char *version)
{
    int from = open(version, O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    if (from < 0 || to < 0 || sendfile(to, from, NULL, 1 << 30) <= 0)
        abort();
    close(from);
    close(to);
}

int main(int count, char **arguments)
{
    for (int i = 2; i < count; i++) {
        overwrite(arguments[1], arguments[i]);
        void *library = dlopen(arguments[1], RTLD_NOW);
        if (!library)
            abort();
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
    return 0;
}

#endif
