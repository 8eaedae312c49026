// Usage: ping_pong ROUNDS
// Two threads hand a byte back and forth through pipes. It prints the microseconds that a round took, and its
// milliseconds of CPU time.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int there[2], back[2];

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void *answer(void *unused)
{
    for (char ball; read(there[0], &ball, 1) == 1;)
        if (write(back[1], &ball, 1) != 1)
            abort();
    return unused;
}

int main(int count, char **words)
{
    pthread_t partner;
    if (count != 2 || pipe(there) != 0 || pipe(back) != 0 || pthread_create(&partner, NULL, answer, NULL) != 0)
        return 2;
    long rounds = strtol(words[1], NULL, 10);
    double start = now(CLOCK_MONOTONIC);
    char ball = 0;
    for (long i = 0; i < rounds; i++)
        if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
            abort();
    printf("%f %f\n", (now(CLOCK_MONOTONIC) - start) / (double)rounds, now(CLOCK_PROCESS_CPUTIME_ID) / 1e3);
    close(there[1]);
    return pthread_join(partner, NULL);
}
