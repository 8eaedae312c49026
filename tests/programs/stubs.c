// Spends its time in short calls: through the PLT to the C library, and from there into the vdso.
#include "spin.h"

#include <stdlib.h>

// Whether an interrupt can land in a stub depends on the processor and on the code around the call, so there are two
// loops. The processor foresees the calls of one, and not those of the other.
FRAME static void calls_stub(void)
{
    static unsigned long long chance = 1;
    for (int i = 0; i < 40000; i++) {
        chance = chance * 6364136223846793005 + 1;
        sink += chance >> 63 ? (unsigned long)labs((long)sink) : (unsigned long)abs(i);
    }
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
    while (cpu_milliseconds() < 800) {
        calls_stub();
        asks_time();
    }
}
