// A program that waits, and measures that itself. argv[1] picks what it does.
#include "spin.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t lock_is_taken;
static volatile sig_atomic_t signals_caught;

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

FRAME void computes(void)
{
    spin(300);
}

FRAME void sleeps(void)
{
    for (int i = 0; i < 4; i++)
        usleep(50000);
    STAY();
}

FRAME void waits_for_lock(void)
{
    pthread_mutex_lock(&lock);
    STAY();
}

FRAME void *holds_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&lock_is_taken);
    usleep(250000);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void measure(const char *name, void (*phase)(void))
{
    double start = milliseconds();
    phase();
    printf("%s %f\n", name, milliseconds() - start);
}

static void phases(void)
{
    measure("computes", computes);
    measure("sleeps", sleeps);
    pthread_t thread;
    pthread_barrier_init(&lock_is_taken, NULL, 2);
    pthread_create(&thread, NULL, holds_lock, NULL);
    pthread_barrier_wait(&lock_is_taken);
    measure("waits_for_lock", waits_for_lock);
    pthread_join(thread, NULL);
}

FRAME void renames_itself(void)
{
    spin(50);
    pthread_setname_np(pthread_self(), "renamed");
    spin(100);
}

// The first thread is the busiest, but only the second runs at the end.
FRAME void *takes_over(void *unused)
{
    spin(100);
    return unused;
}

static void hands_over(void)
{
    pthread_t thread;
    spin(150);
    pthread_create(&thread, NULL, takes_over, NULL);
    pthread_join(thread, NULL);
}

static void catch_signal(int number)
{
    signals_caught += number == SIGUSR1;
}

FRAME void event_loop(void)
{
    int events = epoll_create1(0), interruptions = 0;
    signal(SIGUSR1, catch_signal);
    for (int round = 0; round < 400; round++) {
        for (double end = cpu_milliseconds() + 0.7; cpu_milliseconds() < end;)
            count_to(5000);
        raise(SIGUSR1);
        interruptions += epoll_wait(events, &(struct epoll_event){0}, 1, 1) < 0 && errno == EINTR;
    }
    printf("%d interruptions, %d signals\n", interruptions, signals_caught);
}

FRAME void *late_thread(void *unused)
{
    spin(200);
    return unused;
}

// Says that it is ready, and works in a new thread for each line of its input.
FRAME void *serve(void *unused)
{
    puts("ready");
    fflush(stdout);
    for (char line[80]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        pthread_t thread;
        pthread_create(&thread, NULL, late_thread, NULL);
        pthread_join(thread, NULL);
        puts("done");
    }
    return unused;
}

int main(int count, char **arguments)
{
    const char *scene = count > 1 ? arguments[1] : "";
    if (strcmp(scene, "phases") == 0) {
        phases();
    } else if (strcmp(scene, "renames_itself") == 0) {
        renames_itself();
    } else if (strcmp(scene, "hands_over") == 0) {
        hands_over();
    } else if (strcmp(scene, "sleeps") == 0) {
        sleeps();
    } else if (strcmp(scene, "computes_and_runs") == 0) {
        computes();
        execv(arguments[2], arguments + 2);
    } else if (strcmp(scene, "event_loop") == 0) {
        event_loop();
    } else if (strcmp(scene, "serve_headless") == 0) {
        pthread_t server;
        pthread_create(&server, NULL, serve, NULL);
        pthread_exit(NULL);
    } else {
        serve(NULL);
    }
    return 0;
}
