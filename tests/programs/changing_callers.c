// Usage: changing_callers STACK_KILOBYTES ROUNDS
// Two threads take turns. In each round a thread sleeps once under a deep stack. Only the stack's two ends differ from
// round to round: every third goes from outer_rare() to inner_rare(), and the others from outer_usual() to
// inner_usual().
#include "spin.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long kilobytes, rounds;

FRAME void inner_rare(void)
{
    usleep(200);
    STAY();
}

FRAME void inner_usual(void)
{
    usleep(200);
    STAY();
}

FRAME void descend(long left, void (*inner)(void))
{
    char frame[1000];
    memset(frame, 1, sizeof frame);
    if (left > 1)
        descend(left - 1, inner);
    else
        inner();
    __asm__ volatile("" : : "r"(frame) : "memory");
}

FRAME void outer_rare(void)
{
    descend(kilobytes, inner_rare);
    STAY();
}

FRAME void outer_usual(void)
{
    descend(kilobytes, inner_usual);
    STAY();
}

static void *work(void *unused)
{
    for (long i = 0; i < rounds; i++)
        (i % 3 ? outer_usual : outer_rare)();
    return unused;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    kilobytes = strtol(words[1], NULL, 10);
    rounds = strtol(words[2], NULL, 10);
    pthread_t other;
    if (pthread_create(&other, NULL, work, NULL) != 0)
        return 1;
    work(NULL);
    return pthread_join(other, NULL);
}
