// Usage: steady THREADS ROUNDS. Sorts and formats numbers, the same amount on each thread, and prints the seconds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { COUNT = 20000, MOST_THREADS = 1024 };

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void *work(void *rounds)
{
    int *numbers = malloc(COUNT * sizeof *numbers);
    char text[32];
    unsigned seed = 1;
    for (long round = 0; round < *(long *)rounds; round++) {
        for (int i = 0; i < COUNT; i++)
            numbers[i] = rand_r(&seed);
        qsort(numbers, COUNT, sizeof *numbers, compare);
        for (int i = 0; i < COUNT; i += 4)
            seed += (unsigned)snprintf(text, sizeof text, "%g", numbers[i] / 7.0);
    }
    free(numbers);
    return NULL;
}

int main(int count, char **arguments)
{
    long threads = count == 3 ? strtol(arguments[1], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS)
        return 2;
    long rounds = strtol(arguments[2], NULL, 10);
    pthread_t workers[MOST_THREADS];
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < threads; i++)
        pthread_create(&workers[i], NULL, work, &rounds);
    for (long i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
