// A server whose every hundredth request is slow, for the cause that its argument names:
//
//   sleep    it sleeps
//   compute  it computes
//   lock     another thread holds a lock, and computes
//   reply    it asks a backend process over TCP, which asks a third process through a pipe, which computes
//
// It prints the nanoseconds that each request took, and 1 after those that it delayed.
#include "spin.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS = 300, ONE_IN = 100 };

static double delay_milliseconds;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t may_lock, has_locked;
static int backend;

static void transfer(ssize_t result)
{
    if (result != 1)
        _exit(0);
}

FRAME static void rebuild_table(void)
{
    spin(delay_milliseconds);
}

FRAME static void *maintain(void *unused)
{
    pthread_setname_np(pthread_self(), "janitor");
    for (int i = 0; i < REQUESTS / ONE_IN; i++) {
        sem_wait(&may_lock);
        pthread_mutex_lock(&table_lock);
        sem_post(&has_locked);
        // glibc's lock word is 2 once a thread waits.
        while (__atomic_load_n(&table_lock.__data.__lock, __ATOMIC_RELAXED) != 2)
            sched_yield();
        rebuild_table();
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

FRAME static void scan_disk(void)
{
    spin(delay_milliseconds);
}

FRAME static void serve_storage(int requests, int replies)
{
    prctl(PR_SET_NAME, "storage");
    for (char byte;;) {
        transfer(read(requests, &byte, 1));
        scan_disk();
        transfer(write(replies, &byte, 1));
    }
}

FRAME static void serve_backend(int client)
{
    int down[2], up[2];
    prctl(PR_SET_NAME, "backend");
    if (pipe(down) != 0 || pipe(up) != 0)
        _exit(1);
    if (fork() == 0) {
        close(down[1]);
        serve_storage(down[0], up[1]);
    }
    for (char byte;;) {
        transfer(read(client, &byte, 1));
        transfer(write(down[1], &byte, 1));
        transfer(read(up[0], &byte, 1));
        transfer(write(client, &byte, 1));
    }
}

static void start_backend(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, &address, size) != 0 || listen(listener, 1) != 0 || getsockname(listener, &address, &size) != 0)
        exit(1);
    if (fork() == 0)
        serve_backend(accept(listener, NULL, NULL));
    backend = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(backend, &address, size) != 0)
        exit(1);
}

FRAME static void back_off(void)
{
    usleep((useconds_t)(delay_milliseconds * 1000));
    STAY();
}

FRAME static void compress(void)
{
    spin(delay_milliseconds);
}

FRAME static void look_up(void)
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    STAY();
}

FRAME static void ask_backend(void)
{
    char byte = 0;
    transfer(write(backend, &byte, 1));
    transfer(read(backend, &byte, 1));
    STAY();
}

FRAME static void parse(void)
{
    spin(0.1);
}

FRAME void handle(void (*delay)(void))
{
    parse();
    if (delay)
        delay();
    STAY();
}

// It lies outside every request, and takes as long as the delays do.
FRAME static void between_requests(void)
{
    spin(delay_milliseconds);
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    void (*delay)(void) = strcmp(arguments[1], "sleep") == 0     ? back_off
                          : strcmp(arguments[1], "compute") == 0 ? compress
                          : strcmp(arguments[1], "lock") == 0    ? look_up
                                                                 : ask_backend;
    delay_milliseconds = strtod(arguments[2], NULL);
    pthread_t janitor;
    if (delay == ask_backend)
        start_backend();
    if (delay == look_up &&
        (sem_init(&may_lock, 0, 0) || sem_init(&has_locked, 0, 0) || pthread_create(&janitor, NULL, maintain, NULL)))
        return 1;
    for (int i = 0; i < REQUESTS; i++) {
        int is_slow = i % ONE_IN == ONE_IN / 2;
        if (is_slow && delay == look_up) {
            sem_post(&may_lock);
            sem_wait(&has_locked);
        }
        long long start = now();
        handle(is_slow ? delay : NULL);
        printf("%lld %d\n", now() - start, is_slow);
        if (i == 0)
            between_requests();
    }
    if (delay == look_up)
        pthread_join(janitor, NULL);
    if (delay == ask_backend && close(backend) == 0)
        wait(NULL);
    return 0;
}
