// Usage: gaps STACK_KILOBYTES SECONDS
// Spins on the clock under a stack of that size, and prints the share of its time that was taken from it in gaps of
// 0.5 to 200 µs. An interrupt that takes a sample is such a gap; being descheduled is mostly longer.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static __attribute__((noinline)) double spin(int64_t length)
{
    int64_t start = now(), last = start, taken = 0;
    while (last - start < length) {
        int64_t time = now();
        if (time - last >= 500 && time - last <= 200000)
            taken += time - last;
        last = time;
    }
    return (double)taken / (double)length;
}

static __attribute__((noinline)) double descend(long kilobytes, int64_t length)
{
    char frame[1000];
    memset(frame, 1, sizeof frame);
    double share = kilobytes > 0 ? descend(kilobytes - 1, length) : spin(length);
    __asm__ volatile("" : : "r"(frame) : "memory");
    return share;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    printf("%f\n", descend(strtol(words[1], NULL, 10), (int64_t)(strtod(words[2], NULL) * 1e9)));
}
