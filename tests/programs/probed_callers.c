// Calls `hot` from ever more places, while two threads call it all the time and a third waits within it. It prints
// whether the `ret` had a breakpoint after each stage, and how many calls it has made.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, PATIENCE_SECONDS = 20 };

// It calls `within` first, unless that is NULL.
void hot(void (*within)(void));
extern const volatile unsigned char hot_exit;
__asm__(".globl hot; .type hot, @function\n"
        "hot: push %rbx; test %rdi, %rdi; jz 1f; call *%rdi; 1: pop %rbx; hot_exit: ret\n"
        ".size hot, . - hot\n");

// Two callers, in which a jump follows the call.
void first_caller(void (*within)(void)), late_caller(void (*within)(void));
__asm__(".irp name, first_caller, late_caller\n"
        "  \\name: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; call hot; jmp 1f\n"
        "  1: pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
        ".endr\n");

static atomic_long calls;
static atomic_bool is_over, has_moved;

static void call_from(void (*caller)(void (*)(void)), void (*within)(void))
{
    calls++;
    caller(within);
}

static void await_move(void)
{
    while (!has_moved)
        usleep(1000);
}

static void *call_once(void *unused)
{
    call_from(first_caller, await_move);
    return unused;
}

static void *keep_calling(void *unused)
{
    while (!is_over)
        call_from(first_caller, NULL);
    return unused;
}

static void other(void (*within)(void))
{
    (void)within;
}

int main(void)
{
    pthread_t threads[3];
    printf("at_first %d\n", hot_exit == BREAKPOINT);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, i ? keep_calling : call_once, NULL);
    for (time_t start = time(NULL); hot_exit == BREAKPOINT && time(NULL) < start + PATIENCE_SECONDS;)
        usleep(1000);
    has_moved = true;
    pthread_join(threads[0], NULL);
    call_from(late_caller, NULL);
    printf("after_direct_calls %d\n", hot_exit == BREAKPOINT);
    // This call site serves another function too.
    void (*volatile functions[])(void (*)(void)) = {hot, other};
    for (int i = 0; i < 100; i++) {
        calls += i % 2 == 0;
        functions[i % 2](NULL);
    }
    printf("after_pointer_calls %d\n", hot_exit == BREAKPOINT);
    is_over = true;
    for (int i = 1; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("calls %ld\n", calls);
}
