// Stands in for the two functions by which a program installs a seccomp filter. An allowlist has the program's system
// calls and not ours, so each filter is run on ours here, before the kernel can kill the program for one.
#include "record/heap/preload/seccomp.h"

#include "record/heap/preload/attributes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { ALL_CALLS = NEED_SENDER_CALLS | NEED_OTHER_CALLS };

// Each has the arguments that filters look at.
static const struct {
    enum library_need need;
    int number;
    uint32_t second, third;
} our_calls[] = {
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_WAIT},
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_WAKE},
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_CMP_REQUEUE_PRIVATE},
    {NEED_SENDER_CALLS, .number = SYS_getpid},
    {NEED_SENDER_CALLS, .number = SYS_gettid},
    {NEED_OTHER_CALLS, .number = SYS_shmat},
    {NEED_OTHER_CALLS, SYS_madvise, .third = MADV_WIPEONFORK},
    {NEED_OTHER_CALLS, SYS_openat, .third = O_RDONLY | O_CLOEXEC | O_NONBLOCK},
    {NEED_OTHER_CALLS, .number = SYS_newfstatat},
    {NEED_OTHER_CALLS, .number = SYS_faccessat},
    {NEED_OTHER_CALLS, .number = SYS_pread64},
    {NEED_OTHER_CALLS, .number = SYS_read},
    {NEED_OTHER_CALLS, .number = SYS_close},
    {NEED_OTHER_CALLS, .number = SYS_mlock2},
    {NEED_OTHER_CALLS, .number = SYS_munlock},
    {NEED_OTHER_CALLS, .number = SYS_prlimit64},
};

static _Atomic unsigned denied_needs, installs_under_way;

union filter_input {
    struct seccomp_data call;
    uint32_t words[sizeof(struct seccomp_data) / sizeof(uint32_t)];
};

// Returns the kernel's verdict on a call. The kernel has accepted the filter, so it stays within its bounds. An
// instruction that no usual filter has counts as a kill.
static uint32_t run_filter(const struct sock_filter *step, const union filter_input *input)
{
    for (uint32_t value = 0, memory[BPF_MEMWORDS] = {0};; step++) {
        switch (step->code) {
        case BPF_LD | BPF_W | BPF_ABS:
            value = input->words[step->k / sizeof value];
            break;
        case BPF_LD | BPF_MEM:
            value = memory[step->k];
            break;
        case BPF_ST:
            memory[step->k] = value;
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step->k;
            break;
        case BPF_JMP | BPF_JA:
            step += step->k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            step += value == step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            step += value > step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            step += value >= step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            step += value & step->k ? step->jt : step->jf;
            break;
        case BPF_RET | BPF_K:
            return step->k & SECCOMP_RET_ACTION_FULL;
        default:
            return SECCOMP_RET_KILL_PROCESS;
        }
    }
}

// A call that only fails does no harm.
static unsigned needs_denied_by(const struct sock_fprog *filter)
{
    unsigned denied = 0;
    for (size_t i = 0; i < sizeof our_calls / sizeof *our_calls; i++) {
        struct seccomp_data call = {our_calls[i].number, ARCHITECTURE,
                                    .args = {0, our_calls[i].second, our_calls[i].third}};
        uint32_t verdict = run_filter(filter->filter, &(union filter_input){call});
        if (verdict != SECCOMP_RET_ALLOW && verdict != SECCOMP_RET_LOG && verdict != SECCOMP_RET_ERRNO)
            denied |= our_calls[i].need;
    }
    return denied;
}

// A filter may bind all threads at once, so none makes a call while one is installed.
bool seccomp_allows(unsigned needs)
{
    return !(needs & ALL_CALLS && installs_under_way) && !(needs & denied_needs);
}

// The filter can be read only now that the kernel has vouched for its address.
static void end_install(long result, bool is_strict, long filter)
{
    if (result >= 0) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        denied_needs |= is_strict ? ALL_CALLS | NEED_CLOCK : needs_denied_by((const struct sock_fprog *)filter);
    installs_under_way--;
}

// Both are variadic, but the ABI passes words to them as to any function.
typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

static syscall_function *next_syscall;
static prctl_function *next_prctl;

__attribute__((constructor, cold)) static void look_up_functions(void)
{
    next_syscall = dlsym(RTLD_NEXT, "syscall");
    next_prctl = dlsym(RTLD_NEXT, "prctl");
}

EXPORTED syscall_function our_syscall __asm__("syscall");
long our_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (unlikely(!next_syscall))
        look_up_functions();
    bool is_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
    bool installs = is_prctl || (number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER);
    if (installs)
        installs_under_way++;
    long result = next_syscall(number, a, b, c, d, e, f);
    if (installs)
        end_install(result, is_prctl ? b == SECCOMP_MODE_STRICT : (unsigned)a == SECCOMP_SET_MODE_STRICT, c);
    // A tail call could store its last argument in the frame of a caller that has passed none.
    __asm__ volatile("");
    return result;
}

EXPORTED prctl_function our_prctl __asm__("prctl");
int our_prctl(int option, long a, long b, long c, long d)
{
    if (unlikely(!next_prctl))
        look_up_functions();
    if (option != PR_SET_SECCOMP)
        return next_prctl(option, a, b, c, d);
    installs_under_way++;
    int result = next_prctl(option, a, b, c, d);
    end_install(result, a == SECCOMP_MODE_STRICT, b);
    return result;
}
