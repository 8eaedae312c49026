// Five times, the main thread waits until the sleeper is asleep, sleeps 20 ms itself, and wakes it. The sleeper then
// works for 5 ms. At its end it prints its tid, the main thread's, and what the kernel has counted for it.
#include "spin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROUNDS = 5 };

static int channel[2];
static atomic_int sleeper_tid, rounds_begun;

static void *sleeper(void *unused)
{
    pthread_setname_np(pthread_self(), "sleeper");
    sleeper_tid = gettid();
    for (char byte; rounds_begun++ < ROUNDS && read(channel[0], &byte, 1) == 1;)
        spin(5);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    printf("%d %d %ld %ld\n", gettid(), getpid(), usage.ru_nvcsw, usage.ru_nivcsw);
    return unused;
}

static int is_asleep(void)
{
    char text[200];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", sleeper_tid);
    FILE *file = fopen(text, "r");
    int asleep = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
    if (file)
        fclose(file);
    return asleep;
}

int main(void)
{
    pthread_t thread;
    if (pipe(channel) || pthread_create(&thread, NULL, sleeper, NULL))
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        while (rounds_begun <= round || !is_asleep())
            usleep(1000);
        usleep(20000);
        if (write(channel[1], "", 1) != 1)
            return 1;
    }
    return pthread_join(thread, NULL);
}
