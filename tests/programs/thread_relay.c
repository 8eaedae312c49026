// 200 idle threads beside a relay, in which each thread lives for argv[1] microseconds and then starts the next.
// For each line of input, the relay's thread of that moment causes 10,000 page faults.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { IDLE_THREADS = 200, PAGES = 10000 };

static atomic_bool has_work;
static useconds_t lifetime;

static void start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_detach(thread);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void work(void)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
    munmap(memory, PAGES * page);
    puts("done");
    fflush(stdout);
}

static void *relay(void *unused)
{
    usleep(lifetime);
    if (atomic_exchange(&has_work, false))
        work();
    start(relay);
    return unused;
}

int main(int count, char **arguments)
{
    lifetime = count > 1 ? (useconds_t)atoi(arguments[1]) : 20000;
    for (int i = 0; i < IDLE_THREADS; i++)
        start(idle);
    start(relay);
    puts("ready");
    fflush(stdout);
    for (char line[80]; fgets(line, sizeof line, stdin);)
        has_work = true;
    return 0;
}
