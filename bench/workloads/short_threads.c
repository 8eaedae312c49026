// Runs 3,000 short threads, one after another, and prints the milliseconds of CPU time that it was charged.
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static double milliseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

// The amount of work is fixed, so that interrupts add to its time.
static void *work(void *turns)
{
    for (volatile long left = *(long *)turns; left > 0; left--)
        continue;
    return NULL;
}

int main(void)
{
    long turns = 100000;
    for (int i = 0; i < 3000; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, &turns) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    printf("%f\n", milliseconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
