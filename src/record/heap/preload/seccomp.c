#include "record/heap/preload/seccomp.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

enum { ALL_CALLS = NEED_SENDER_CALLS | NEED_EXEC_CALLS | NEED_LOCKING_CALLS };

// Each has the arguments that filters look at.
static const struct {
    unsigned need;
    int number;
    uint32_t second, third;
} our_calls[] = {
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_WAIT},
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_WAKE},
    {NEED_SENDER_CALLS, SYS_futex, .second = FUTEX_CMP_REQUEUE_PRIVATE},
    {NEED_SENDER_CALLS, .number = SYS_restart_syscall}, // A timed wait that was stopped goes on by this.
    {NEED_SENDER_CALLS, .number = SYS_getpid},
    {NEED_SENDER_CALLS, .number = SYS_gettid},
    {NEED_EXEC_CALLS, .number = SYS_shmat},
    {NEED_EXEC_CALLS, SYS_madvise, .third = MADV_WIPEONFORK},
    {NEED_EXEC_CALLS, .number = SYS_newfstatat},
    {NEED_EXEC_CALLS, .number = SYS_faccessat},
    {NEED_EXEC_CALLS, .number = SYS_pread64},
    {NEED_EXEC_CALLS, SYS_openat, .third = O_RDONLY | O_CLOEXEC | O_NONBLOCK},
    {NEED_EXEC_CALLS | NEED_LOCKING_CALLS, .number = SYS_close},
    {NEED_LOCKING_CALLS, SYS_openat, .third = O_RDONLY | O_CLOEXEC},
    {NEED_LOCKING_CALLS, .number = SYS_read},
    {NEED_LOCKING_CALLS, .number = SYS_mlock2},
    {NEED_LOCKING_CALLS, .number = SYS_munlock},
    {NEED_LOCKING_CALLS, .number = SYS_prlimit64},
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

// A call that merely fails does no harm, except that a sender would wait for a recorder that it has not woken.
static unsigned needs_denied_by(const struct sock_fprog *filter)
{
    unsigned denied = 0;
    for (size_t i = 0; i < sizeof our_calls / sizeof *our_calls; i++) {
        struct seccomp_data call = {our_calls[i].number, ARCHITECTURE,
                                    .args = {0, our_calls[i].second, our_calls[i].third}};
        uint32_t verdict = run_filter(filter->filter, &(union filter_input){call});
        bool may_fail = our_calls[i].need != NEED_SENDER_CALLS;
        if (verdict != SECCOMP_RET_ALLOW && verdict != SECCOMP_RET_LOG && !(may_fail && verdict == SECCOMP_RET_ERRNO))
            denied |= our_calls[i].need;
    }
    return denied;
}

bool seccomp_allows(unsigned needs)
{
    return !(needs & ALL_CALLS && installs_under_way) && !(needs & denied_needs);
}

void seccomp_begin_install(void)
{
    installs_under_way++;
}

void seccomp_end_install(const struct sock_fprog *filter, bool is_strict)
{
    denied_needs |= is_strict ? ALL_CALLS | NEED_CLOCK : filter ? needs_denied_by(filter) : 0;
    installs_under_way--;
}
