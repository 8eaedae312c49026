// Opens, runs and closes each of its libraries in turn, which puts them all at one address. Built with -DWORK=NAME, it
// is such a library, or a program that works and then becomes the next one of its arguments.
#include "spin.h"

#include <dlfcn.h>
#include <unistd.h>

#ifdef WORK

FRAME void WORK(double milliseconds)
{
    spin(milliseconds);
}

void run(void)
{
    WORK(MILLISECONDS);
    STAY();
}

#endif

int main(int count, char **arguments)
{
#ifdef WORK
    run();
    return count > 1 && execv(arguments[1], arguments + 1);
#else
    for (int round = 0; round < 60; round++) {
        for (int i = 1; i < count; i++) {
            void *library = dlopen(arguments[i], RTLD_NOW);
            ((void (*)(void))dlsym(library, "run"))();
            dlclose(library);
        }
    }
    return 0;
#endif
}
