// Calls `inner` and `outer` until their exits have moved, and then plays the scene that its argument names.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BREAKPOINT = 0xcc, PATIENCE_SECONDS = 20, NAP_MICROSECONDS = 1000, NAPS = 10 };

// `inner` calls `within`, unless that is NULL. In `outer`, the `ret` is the place that sees `inner` return.
void inner(void (*within)(void)), outer(void (*within)(void)), calls_both(void);
extern const volatile unsigned char inner_exit, after_outer;
__asm__(".type inner, @function; .type outer, @function\n"
        "inner: push %rbx; test %rdi, %rdi; jz 1f; call *%rdi; 1: pop %rbx; inner_exit: ret; .size inner, . - inner\n"
        "outer: .cfi_startproc; sub $8, %rsp; .cfi_def_cfa_offset 16; call inner\n"
        "  add $8, %rsp; .cfi_def_cfa_offset 8; ret; .cfi_endproc; .size outer, . - outer\n"
        "calls_both: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16\n"
        "  xor %edi, %edi; call outer; after_outer: nop; xor %edi, %edi; call inner; nop\n"
        "  pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n");

// Both of its ways lead into a cold part, and they join right after the call there.
void splits(bool calls_inner);
__asm__("splits: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; test %dil, %dil; jnz 1f; jmp 2f; .cfi_endproc\n"
        "1: .cfi_startproc; .cfi_def_cfa_offset 16; xor %edi, %edi; call inner\n"
        "2: nop; pop %rbx; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n");

static bool have_moved(void)
{
    return inner_exit != BREAKPOINT && after_outer == BREAKPOINT;
}

static void nap(void)
{
    usleep(NAP_MICROSECONDS);
}

static __attribute__((noinline)) void split_deeper(void)
{
    volatile char room[4096];
    room[0] = false;
    splits(room[0]);
    room[0] = true;
}

int main(int argument_count, char **arguments)
{
    long calls = 0;
    for (time_t start = time(NULL); !have_moved() && time(NULL) < start + PATIENCE_SECONDS; calls += 2)
        calls_both();
    if (argument_count > 1 && !strcmp(arguments[1], "cold")) {
        splits(true);
        calls++;
        split_deeper();
    } else {
        // This brings the probe at the `ret` of `outer` back, beside the one that sees `inner` return.
        void (*volatile pointer)(void (*)(void)) = outer;
        for (int i = 0; i < NAPS; i++, calls++)
            pointer(nap);
    }
    printf("calls %ld\n", calls);
}
