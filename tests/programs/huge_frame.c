// Works above a frame that no copy of the stack reaches past. With an argument, it does so for two callers in turn.
#include "spin.h"

#include <unistd.h>

FRAME void for_first(void)
{
    spin(100);
}

FRAME void for_second(void)
{
    spin(100);
}

static void (*volatile work)(void);

FRAME void huge_frame(void)
{
    volatile char buffer[200000];
    for (unsigned i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 0;
    work();
    STAY();
}

FRAME void first_caller(void)
{
    huge_frame();
    STAY();
}

FRAME void second_caller(void)
{
    huge_frame();
    STAY();
}

// A late look at the stack would find exit()'s frames where the callers were, and take them for another caller.
FRAME void leave(void)
{
    usleep(100000); // time for that look
    _exit(0);
}

int main(int count, __attribute__((unused)) char **arguments)
{
    // Volatile, or the compiler gives the last turn a call of its own: another caller, too.
    for (volatile int i = 0; i <= 6; i++) {
        work = i == 6 ? leave : count > 1 && i % 2 ? for_second : for_first;
        (work == for_second ? second_caller : first_caller)();
    }
    return 0;
}
