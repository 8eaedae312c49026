// Spends 70, 20 and 10 percent of its work in three functions, in the shapes that mislead a sampler.
// Usage: shares SCENE MICROSECONDS MILLISECONDS, for the length of one task or turn and the CPU time in all.
// It prints the nanoseconds that each function ran for, and the CPU time that the kernel charged for all the work.
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static _Atomic long *spent; // shared with the children
static long turn, turns, turns_done, loop_start, charged_before;

static long charged(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static inline __attribute__((always_inline)) long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

// The wall clock is read without a system call, so the work stays in user space. A loop keeps time with that clock, as
// a frame or a poll does.
static inline __attribute__((always_inline)) void work(int function, long from_percent, long to_percent)
{
    long end = loop_start ? loop_start + turns_done * turn + turn * to_percent / 100
                          : now(CLOCK_MONOTONIC) + turn * (to_percent - from_percent) / 100;
    long ran = 0;
    for (long last = now(CLOCK_MONOTONIC), time; last < end; last = time) {
        count_to(100);
        time = now(CLOCK_MONOTONIC);
        // A longer gap is time in which another thread had the CPU.
        if (time - last < 100000)
            ran += time - last;
        else if (!loop_start)
            end += time - last;
    }
    spent[function] += ran;
}

FRAME void seventy(void)
{
    work(0, 0, 70);
}

FRAME void twenty(void)
{
    work(1, 70, 90);
}

FRAME void ten(void)
{
    work(2, 90, 100);
}

FRAME void *task(void *unused)
{
    seventy();
    twenty();
    ten();
    STAY();
    return unused;
}

static void loop(void)
{
    for (loop_start = now(CLOCK_MONOTONIC); spent[0] + spent[1] + spent[2] < turns * turn; turns_done++)
        task(NULL);
}

static void bursts(void)
{
    for (long i = 0; i < turns; i++) {
        task(NULL);
        usleep(1000);
    }
}

static void threads(void)
{
    pthread_t thread;
    for (long i = 0; i < turns; i++)
        if (pthread_create(&thread, NULL, task, NULL) == 0)
            pthread_join(thread, NULL);
}

// Many threads start at once, and their parent then works for longer than all of them.
static void fan_out(void)
{
    enum { WIDTH = 10 };
    pthread_t threads[WIDTH];
    for (long i = 0; i < turns; i += WIDTH) {
        for (int j = 0; j < WIDTH; j++)
            pthread_create(&threads[j], NULL, task, NULL);
        for (int j = 0; j < WIDTH; j++)
            pthread_join(threads[j], NULL);
        spin(1e-6 * (double)turn * WIDTH * 2);
    }
}

static pthread_barrier_t all_born, all_done;

static void *work_and_end(void *unused)
{
    pthread_barrier_wait(&all_born);
    return task(unused);
}

static void *work_and_stay(void *unused)
{
    work_and_end(unused);
    pthread_barrier_wait(&all_done);
    return unused;
}

// All the threads are there before any of them works.
static void start_together(void *(*body)(void *))
{
    pthread_t threads[turns];
    pthread_barrier_init(&all_born, NULL, (unsigned)turns);
    pthread_barrier_init(&all_done, NULL, (unsigned)turns);
    for (long i = 0; i < turns; i++)
        pthread_create(&threads[i], NULL, body, NULL);
    for (long i = 0; i < turns; i++)
        pthread_join(threads[i], NULL);
}

static void one_burst(void)
{
    start_together(work_and_end);
}

static void pool(void)
{
    start_together(work_and_stay);
}

enum { PARENTS = 100 };

static void *start_tasks(void *unused)
{
    pthread_t thread;
    for (long i = 0; i < turns; i += PARENTS) {
        usleep((unsigned)(turn / 1000 * PARENTS * (1 + i * 7 % 3)));
        if (pthread_create(&thread, NULL, task, NULL) == 0)
            pthread_join(thread, NULL);
    }
    return unused;
}

static void many_parents(void)
{
    pthread_t parents[PARENTS];
    for (int i = 0; i < PARENTS; i++) {
        pthread_create(&parents[i], NULL, start_tasks, NULL);
        usleep((unsigned)(turn / 500));
    }
    for (int i = 0; i < PARENTS; i++)
        pthread_join(parents[i], NULL);
}

static void forks(void)
{
    for (long i = 0; i < turns; i++) {
        if (fork() == 0)
            _exit(task(NULL) != NULL);
        wait(NULL);
    }
}

// Our parent is the recorder, which is stopped for a third of the work.
static void hold_recorder_up(void (*scene)(void))
{
    turns /= 3;
    scene();
    kill(getppid(), SIGSTOP);
    scene();
    kill(getppid(), SIGCONT);
    scene();
}

static void held_up_threads(void)
{
    hold_recorder_up(threads);
}

// The kernel adds the time of these children to nobody's.
static void held_up_forks(void)
{
    signal(SIGCHLD, SIG_IGN);
    hold_recorder_up(forks);
}

static void (*volatile leaf)(void);

// No copy of the stack reaches past this frame, and it lies at the same address for each caller.
FRAME void huge_frame(void)
{
    volatile char buffer[120000];
    for (unsigned i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 0;
    leaf();
    STAY();
}

FRAME void calls_seventy(void)
{
    leaf = seventy;
    huge_frame();
    STAY();
}

FRAME void calls_twenty(void)
{
    leaf = twenty;
    huge_frame();
    STAY();
}

FRAME void calls_ten(void)
{
    leaf = ten;
    huge_frame();
    STAY();
}

FRAME void deep(void)
{
    for (long i = 0; i < turns; i++) {
        calls_seventy();
        calls_twenty();
        calls_ten();
    }
}

FRAME void sleeps(void)
{
    usleep(3000);
    STAY();
}

FRAME void calls_sleeps(void)
{
    leaf = sleeps;
    huge_frame();
    STAY();
}

// By the time that anyone looks, the thread has mostly left the caller that works for the one that waits.
static void deep_then_wait(void)
{
    for (long i = 0; i < turns; i++) {
        calls_seventy();
        calls_sleeps();
    }
}

FRAME void faults(void)
{
    enum { SIZE = 20 << 12 };
    char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < SIZE; i += 4096)
        pages[i] = 1;
    munmap(pages, SIZE);
    STAY();
}

FRAME void calls_faults(void)
{
    leaf = faults;
    huge_frame();
    STAY();
}

// The kernel's copy of the stack stops at the first page of the buffer, which is never touched.
FRAME void sparse_frame(void)
{
    volatile char buffer[30000];
    buffer[0] = 0;
    ten();
    buffer[0]++;
}

static void sparse(void)
{
    for (long i = 0; i < turns; i++) {
        seventy();
        sparse_frame();
    }
}

// The page faults are under one caller, and nearly all the time under the other.
static void deep_faults(void)
{
    for (long i = 0; i < turns; i++) {
        calls_faults();
        calls_seventy();
    }
}

static void coroutine(void)
{
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
    callee.uc_link = &caller;
    makecontext(&callee, deep, 0);
    swapcontext(&caller, &callee);
}

FRAME void on_signal(int number)
{
    leaf();
    sink += (unsigned)number;
}

// Each function runs in a handler on a stack of its own, which interrupts its caller.
FRAME void signals_for(void (*function)(void))
{
    leaf = function;
    raise(SIGUSR1);
    STAY();
}

static void other_stack(void)
{
    stack_t stack = {.ss_sp = malloc(1 << 17), .ss_size = 1 << 17};
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (long i = 0; i < turns; i++) {
        signals_for(seventy);
        signals_for(twenty);
        signals_for(ten);
    }
}

static atomic_bool is_watched;
static pthread_barrier_t finish;

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *run_leg(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    if (is_watched && turns_done++ == turns) {
        pthread_barrier_wait(&finish);
        return NULL;
    }
    if (is_watched)
        task(NULL);
    else
        usleep(300);
    pthread_create(&next, NULL, run_leg, NULL);
    return unused;
}

// Each thread starts the next and ends, beside many that do nothing. The work begins with a line of input.
static void relay(void)
{
    pthread_t thread;
    pthread_barrier_init(&finish, NULL, 2);
    for (int i = 0; i < 200; i++)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, run_leg, NULL);
    puts("ready");
    fflush(stdout);
    is_watched = getchar() != EOF;
    charged_before = charged(RUSAGE_SELF);
    pthread_barrier_wait(&finish);
}

// A server whose worker is already there. The work begins with a line of input.
static void server(void)
{
    if (fork() == 0) {
        puts("ready");
        fflush(stdout);
        if (getchar() != EOF)
            threads();
        _exit(0);
    }
    wait(NULL);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"loop", loop},
                  {"bursts", bursts},
                  {"threads", threads},
                  {"forks", forks},
                  {"held_up_threads", held_up_threads},
                  {"held_up_forks", held_up_forks},
                  {"deep", deep},
                  {"other_stack", other_stack},
                  {"relay", relay},
                  {"server", server},
                  {"fan_out", fan_out},
                  {"one_burst", one_burst},
                  {"pool", pool},
                  {"many_parents", many_parents},
                  {"deep_then_wait", deep_then_wait},
                  {"deep_faults", deep_faults},
                  {"sparse", sparse},
                  {"coroutine", coroutine}};
    if (count != 4)
        return 2;
    turn = (long)(strtod(arguments[2], NULL) * 1e3 + 0.5);
    turns = strtol(arguments[3], NULL, 10) * 1000000 / turn;
    spent = mmap(NULL, 3 * sizeof *spent, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(arguments[1], scenes[i].name) == 0)
            scenes[i].run();
    printf("%ld %ld %ld %ld\n", spent[0], spent[1], spent[2],
           charged(RUSAGE_SELF) + charged(RUSAGE_CHILDREN) - charged_before);
    return 0;
}
