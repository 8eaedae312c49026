// Two threads that work at once when a line is read. The code of the second is mapped only then, by the first.
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_barrier_t start;
static double (*cosine)(double);

FRAME void *second_worker(void *unused)
{
    printf("%d\n", gettid());
    fflush(stdout);
    pthread_barrier_wait(&start);
    for (double end = cpu_milliseconds() + 150; cpu_milliseconds() < end;)
        for (int i = 0; i < 10000; i++)
            sink += cosine(i) > 0;
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&thread, NULL, second_worker, NULL);
    getchar();
    cosine = dlsym(dlopen("libm.so.6", RTLD_NOW), "cos");
    pthread_barrier_wait(&start);
    spin(150);
    getchar();
    return 0;
}
