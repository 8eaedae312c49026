// Samples itself on AArch64, for where perf cannot run: prints its code mappings, then for each timer signal the
// registers and a copy of the stack.
#include "spin.h"

#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

enum { SAMPLES = 12, REGISTERS = 33, MOST_COPIED = 32768 };

static struct {
    unsigned long registers[REGISTERS], size;
    unsigned char stack[MOST_COPIED];
} samples[SAMPLES];
static volatile sig_atomic_t taken, wanted;
static const char *stack_top;

static void on_timer(int number, siginfo_t *information, void *context)
{
    (void)number, (void)information;
    if (taken >= wanted)
        return;
    // x0 to x30, sp and pc follow the fault address.
    memcpy(samples[taken].registers, (const char *)&((ucontext_t *)context)->uc_mcontext + 8,
           sizeof samples->registers);
    unsigned long size = (unsigned long)stack_top - samples[taken].registers[31];
    samples[taken].size = size < MOST_COPIED ? size : MOST_COPIED;
    memcpy(samples[taken].stack, stack_top - size, samples[taken].size);
    taken++;
}

FRAME void leaf(void)
{
    wanted += SAMPLES / 3;
    while (taken < wanted)
        STAY();
}

FRAME void inner(void)
{
    leaf();
    STAY();
}

FRAME void outer(void (*next)(void))
{
    volatile char locals[200];
    locals[0] = 0;
    next();
    sink += (unsigned)locals[0];
}

FRAME void on_signal(int number)
{
    inner();
    sink += (unsigned)number;
}

FRAME void signals(void)
{
    raise(SIGUSR1);
    STAY();
}

// Has a frame record at the bottom of a larger frame, and no CFI.
void without_cfi(void);
#ifdef __aarch64__
__asm__(".text\n.type without_cfi, %function\nwithout_cfi:\n stp x29, x30, [sp, -64]!\n mov x29, sp\n bl inner\n"
        " ldp x29, x30, [sp], 64\n ret\n.size without_cfi, . - without_cfi");
#endif

static int print_mappings(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            printf("map %lx %lx %lx %s\n", object->dlpi_addr + segment->p_vaddr, segment->p_filesz, segment->p_offset,
                   *object->dlpi_name ? object->dlpi_name : "-");
    return 0;
}

int main(int count, char **arguments)
{
    (void)count;
    stack_top = (const char *)arguments;
    signal(SIGUSR1, on_signal);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    outer(inner);
    outer(without_cfi);
    outer(signals);
    dl_iterate_phdr(print_mappings, NULL);
    for (int i = 0; i < SAMPLES; i++) {
        printf("sample");
        for (int number = 0; number < REGISTERS; number++)
            printf(" %lx", samples[i].registers[number]);
        printf(" ");
        for (unsigned long byte = 0; byte < samples[i].size; byte++)
            printf("%02x", samples[i].stack[byte]);
        printf("\n");
    }
    return 0;
}
