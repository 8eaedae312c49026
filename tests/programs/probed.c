// Calls for --trace. `probed SCENE COUNT [wait]` prints what it has itself counted or measured, as lines of a name and
// a number. With `wait` it says "ready" and waits for a line first.
#include "spin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static long count;

static long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

FRAME static unsigned long mix(unsigned long value)
{
    return value * 6364136223846793005 + 1;
}

FRAME unsigned long step(unsigned long value)
{
    return value % 3 ? mix(value) ^ value : mix(mix(value)) + 7;
}

static void *run_steps(void *result)
{
    for (long i = 0; i < count / 4; i++)
        *(unsigned long *)result = step(*(unsigned long *)result + (unsigned long)i);
    return NULL;
}

static void steps(void)
{
    pthread_t threads[4];
    unsigned long results[4] = {0, 1, 2, 3};
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, run_steps, &results[i]);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("step %ld\nresult %lu\n", count / 4 * 4, results[0] ^ results[1] ^ results[2] ^ results[3]);
}

FRAME void rest(void)
{
    usleep(1000); // NOLINT(bugprone-signal-handler): it is a bare system call on Linux.
    STAY();
}

FRAME void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        rest();
    STAY();
}

FRAME void jumps_to_rest(void)
{
    rest();
}

FRAME int jumps_to_library(void)
{
    return usleep(1000);
}

FRAME void jumps_through(void (*function)(void))
{
    function();
}

static jmp_buf target;

FRAME void leaps(int really)
{
    rest();
    if (really)
        longjmp(target, 1);
    STAY();
}

#define ASSEMBLY(name, code)                                                                                           \
    __asm__(".globl " name "; .type " name ", @function; " name ": " code "; .size " name ", . - " name)

// Its loop begins at its first instruction.
void loops(long times);
ASSEMBLY("loops", "1: dec %rdi; jnz 1b; ret");

// It keeps a constant that decodes as `ret` instructions.
long holds_data(void (*next)(void));
ASSEMBLY("holds_data", "test %rdi, %rdi; jz 1f; jmp *%rdi; 1: mov 2f(%rip), %rax; ret; 2: .fill 8, 1, 0xc3");

// `is_jumped_to` finds a pointer to a constant where its return address should be.
long pushes_pointer(void);
ASSEMBLY("pushes_pointer", "lea 1f(%rip), %rax; push %rax; jmp is_jumped_to; .fill 8; 1: .fill 8, 1, 0x50");
ASSEMBLY("is_jumped_to", "nop; pop %rax; mov (%rax), %rax; jmp only_returns");
ASSEMBLY("only_returns", "ret");

// It is as cheap to trace as a function can be.
void pushes(void);
ASSEMBLY("pushes", "push %rbx; pop %rbx; ret");

static void push_often(void)
{
    for (long left = count; left > 0; left--)
        pushes();
}

// It is probed, and never called.
ASSEMBLY("uses_avx", "vpor %xmm1, %xmm1, %xmm0; mov (%rdi), %rax; ret");

static void assembly(void)
{
    for (int i = 0; i < count; i++)
        printf("holds_data %ld\nis_jumped_to %ld\n", holds_data(NULL), pushes_pointer());
}

// A long loop comes right after the call.
void calls_then_loops(long times);
ASSEMBLY("calls_then_loops", ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %rdi, %rbx;"
                             "call jumps_to_rest; xor %eax, %eax; 1: inc %rax; cmp %rbx, %rax; jb 1b;"
                             "pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc");

static void loop_after_call(void)
{
    calls_then_loops(count);
}

#define MEASURE(name, call)                                                                                            \
    do {                                                                                                               \
        long start = nanoseconds();                                                                                    \
        call;                                                                                                          \
        printf(name " %ld\n", nanoseconds() - start);                                                                  \
    } while (0)

FRAME static void leap_and_land(int really)
{
    if (!setjmp(target))
        leaps(really);
    STAY();
}

static void shapes(void)
{
    for (int i = 0; i < count; i++) {
        MEASURE("recurse", recurse(3));
        MEASURE("jumps_to_rest", jumps_to_rest());
        MEASURE("jumps_to_library", jumps_to_library());
        MEASURE("jumps_through", jumps_through(rest));
        MEASURE("leaps", leap_and_land(i % 2));
        loops(3);
    }
}

static ucontext_t scheduler, fibers[2];

FRAME void yields(int fiber)
{
    swapcontext(&fibers[fiber], &scheduler);
    STAY();
}

static void run_fiber(int fiber)
{
    for (;;)
        yields(fiber);
}

// Each fiber's last call stays open.
static void switch_fibers(void)
{
    static char stacks[2][65536];
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        makecontext(&fibers[i], (void (*)(void))run_fiber, 1, i);
    }
    for (int i = 0; i < count; i++)
        swapcontext(&scheduler, &fibers[i % 2]);
}

FRAME void handles(int number)
{
    (void)number;
    rest();
}

static void signals(void)
{
    signal(SIGUSR1, handles);
    for (int i = 0; i < count; i++)
        raise(SIGUSR1);
}

static void forks(void)
{
    pid_t child = fork();
    steps();
    if (child)
        waitpid(child, NULL, 0);
}

static inline __attribute__((always_inline)) void always_inlined(void)
{
    sink += 3;
}

inline __attribute__((always_inline)) void partly_inlined(void)
{
    sink += 5;
}
extern void partly_inlined(void);

FRAME static void inlines(void)
{
    void (*volatile outlined)(void) = partly_inlined;
    always_inlined();
    partly_inlined();
    outlined();
    always_inlined();
}

#ifdef PLUGIN
__attribute__((constructor)) static void begin(void)
{
    sink += step(1);
}
#endif

#ifdef LOADS
static void load(void)
{
    unsigned long (*loaded)(unsigned long) = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "step");
    for (int i = 0; i < count; i++)
        sink += loaded(sink);
}
#endif

// It returns only when a line has come.
FRAME void await_line(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() > '\n')
        continue;
}

int main(int argument_count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"steps", steps},       {"shapes", shapes},     {"fibers", switch_fibers}, {"forks", forks},
        {"inlines", inlines},   {"assembly", assembly}, {"loop", loop_after_call}, {"signals", signals},
        {"pushes", push_often},
#ifdef LOADS
        {"load", load},
#endif
    };
    count = atol(arguments[2]);
    if (argument_count > 3)
        await_line();
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (!strcmp(arguments[1], scenes[i].name))
            scenes[i].run();
    return 0;
}
