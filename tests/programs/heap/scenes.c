// Allocates in the awkward places that the first argument names.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, MB = 1000000 };

static void *volatile sink;
static volatile sig_atomic_t signals;

#define LEAK(name, size)                                                                                               \
    __attribute__((noipa)) static void name(void)                                                                      \
    {                                                                                                                  \
        sink = malloc(size);                                                                                           \
    }

LEAK(before_main, 1001)
LEAK(at_thread_exit, 1002)
LEAK(in_child, 1003)
LEAK(after_exec, 1004)
LEAK(on_coroutine, 1005)
LEAK(at_the_bottom, 1006)
LEAK(at_exit, 1007)

static void before_the_c_library(void)
{
    free(sink = calloc(1, MB));
}

__attribute__((section(".preinit_array"), used)) static void (*const earliest)(void) = before_the_c_library;
__attribute__((section(".init_array"), used)) static void (*const early)(void) = before_main;

static inline __attribute__((always_inline)) char *map(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noipa)) static void in_handler(int number)
{
    (void)number;
    munmap(map(PAGE, PROT_READ), PAGE);
    signals++;
}

__attribute__((noipa)) static void descend(int depth)
{
    volatile char frame[1024] = {0};
    if (depth)
        descend(depth - 1);
    else
        at_the_bottom();
    (void)frame[0];
}

static void destroy(void *value)
{
    (void)value;
    at_thread_exit();
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

// Each leaves a number of pages that the test knows.
__attribute__((noipa)) static void trimmed(void)
{
    char *pages = map(10 * PAGE, PROT_READ | PROT_WRITE);
    munmap(pages, PAGE);
    munmap(pages + 4 * PAGE, 2 * PAGE);
    sink = mmap(pages + 9 * PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

__attribute__((noipa)) static void moved(void)
{
    sink = mremap(map(2 * PAGE, PROT_READ | PROT_WRITE), 2 * PAGE, 300 * PAGE, MREMAP_MAYMOVE);
}

__attribute__((noipa)) static void committed(void)
{
    char *pages = map(1000 * PAGE, PROT_NONE);
    mprotect(pages + 10 * PAGE, 20 * PAGE, PROT_READ | PROT_WRITE);
    mprotect(pages + 10 * PAGE, 20 * PAGE, PROT_READ);
    mprotect(pages + 10 * PAGE, 20 * PAGE, PROT_READ | PROT_WRITE);
    munmap(pages, 15 * PAGE);
    sink = pages;
}

__attribute__((noipa)) static void not_grown(void)
{
    sink = malloc(1008);
    sink = realloc(sink, (size_t)sink | (size_t)1 << 60);
}

static void run_coroutine(void (*function)(void), char *stack, size_t size)
{
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, function, 0);
    swapcontext(&caller, &coroutine);
}

static void *unmap_between_samples(void *pages)
{
    run_coroutine(on_coroutine, pages, 6 * PAGE);
    munmap((char *)pages + 6 * PAGE, 2 * PAGE);
    run_coroutine(on_coroutine, pages, 6 * PAGE);
    return NULL;
}

// A coroutine's stack lies just below its thread's, with no guard page.
static int neighbours(void)
{
    char *pages = map(28 * PAGE, PROT_READ | PROT_WRITE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, pages + 8 * PAGE, 20 * PAGE);
    return pthread_create(&thread, &attributes, unmap_between_samples, pages) || pthread_join(thread, NULL);
}

static int corners(char *program)
{
    pthread_key_t key;
    pthread_t thread;
    pthread_key_create(&key, destroy);
    pthread_create(&thread, NULL, set_key, &key);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        in_child();
        execl(program, program, "exec", NULL);
    }
    wait(NULL);
    run_coroutine(on_coroutine, map(16 * PAGE, PROT_READ | PROT_WRITE), 16 * PAGE);
    descend(500);
    trimmed();
    moved();
    committed();
    not_grown();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_RESTART}, NULL);
    raise(SIGPROF);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (signals < 4) {
        errno = EDOM;
        free(sink = malloc(24));
        if (errno != EDOM)
            return 1;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return atexit(at_exit);
}

static void print_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
    fflush(stdout);
}

#define PHASE(name, size)                                                                                              \
    __attribute__((noipa)) static void *name(void)                                                                     \
    {                                                                                                                  \
        void *block = memset(malloc(size), 1, size);                                                                   \
        print_time();                                                                                                  \
        return block;                                                                                                  \
    }

PHASE(lasting, 20 * MB)
PHASE(first_phase, 60 * MB)
PHASE(second_phase, 30 * MB)

// Each phase lasts until there is a line of input, or none is left.
static int phases(void)
{
    sink = lasting();
    void *block = first_phase();
    getchar();
    free(block);
    block = second_phase();
    getchar();
    free(block);
    return 0;
}

__attribute__((noipa)) static void tidy(void)
{
    for (int i = 0; i < 20; i++)
        free(sink = malloc(20 * MB));
}

__attribute__((noipa)) static void *churn(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    return NULL;
}

// Each block has an address that no earlier one had, because the sampler does not see what takes its place.
static void *drift(void *count)
{
    void *(*unseen_malloc)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");
    for (long i = 0; i < (long)count; i++) {
        free(sink = malloc(2000));
        sink = unseen_malloc(24);
    }
    return NULL;
}

// Says when it is ready, and works in two threads for each line of input.
static int serve(void *(*work)(void *count), long count)
{
    for (puts("ready"), fflush(stdout); fgets((char[64]){0}, 64, stdin); puts("done"), fflush(stdout)) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, (void *)count);
        work((void *)count);
        pthread_join(thread, NULL);
        trimmed();
        not_grown();
    }
    return 0;
}

int main(int count, char **arguments)
{
    const char *scene = arguments[1];
    if (strcmp(scene, "corners") == 0)
        return corners(arguments[0]);
    if (strcmp(scene, "neighbours") == 0)
        return neighbours();
    if (strcmp(scene, "phases") == 0)
        return phases();
    if (strcmp(scene, "serve") == 0)
        return serve(churn, atol(arguments[count - 1]));
    if (strcmp(scene, "drift") == 0)
        return serve(drift, atol(arguments[count - 1]));
    if (strcmp(scene, "tidy") == 0)
        tidy();
    if (strcmp(scene, "exec") == 0)
        after_exec();
    if (strcmp(scene, "killed") == 0 && (sink = first_phase()))
        raise(SIGKILL);
    if (strcmp(scene, "load") == 0)
        return ((int (*)(void))dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL), "run"))();
    return 0;
}
