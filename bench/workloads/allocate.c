// Allocates and frees blocks of 16 to 272 bytes, with so many steps of other work for each. Prints its rate.
// Usage: allocate MILLIONS STEPS
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    static uint64_t *blocks[4096];
    long rounds = (long)(atof(arguments[1]) * 1e6), steps = atol(arguments[count - 1]);
    uint64_t state = 1;
    double start = now();
    for (long round = 0; round < rounds; round++) {
        for (long step = 0; step <= steps; step++)
            state = (state ^ state >> 29) * 6364136223846793005 + 1;
        uint64_t **block = &blocks[state >> 52];
        free(*block);
        *block = malloc(16 + (state >> 32) % 256);
        **block = state;
    }
    printf("%.0f\n", (double)rounds / (now() - start));
}
