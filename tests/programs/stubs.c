// Spends its time in short calls: through the PLT to the C library, and from there into the vdso.
#include "spin.h"

#include <stdlib.h>

FRAME static void calls_stub(void)
{
    for (int i = 0; i < 100000; i++)
        sink += (unsigned long)labs((long)sink) + (unsigned long)abs(i);
}

FRAME static void asks_time(void)
{
    struct timespec now;
    for (int i = 0; i < 5000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    STAY();
}

int main(void)
{
    while (cpu_milliseconds() < 500) {
        calls_stub();
        asks_time();
    }
}
