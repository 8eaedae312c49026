// One hot function, with a nest of two loops, two levels of inlined calls, a call through the PLT and a cold branch.
// It is C++ too.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile unsigned long seed = 1;

static inline unsigned long mixes(unsigned long value)
{
    return value * 31 + value / (seed + 6); // the costly line
}

static inline unsigned long hashes(unsigned long value)
{
    return mixes(value) ^ value >> 3;
}

__attribute__((noinline)) static unsigned long churns(long milliseconds)
{
    unsigned long value = seed;
    while (clock() < milliseconds * 1000) {
        for (int i = 0; i < 100000; i++) {
            value = hashes(value) + 1;
            if (__builtin_expect(seed == 0, 0))
                printf("%lu %d\n", value, i);
        }
    }
    return value;
}

int main(int count, char **arguments)
{
    seed = churns(count > 1 ? strtol(arguments[1], NULL, 10) : 300);
    return 0;
}
