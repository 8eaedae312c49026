// Stands in for syscall() and prctl(), by which programs install seccomp filters, and by which some call exec.
#include "record/heap/preload/attributes.h"
#include "record/heap/preload/environment.h"
#include "record/heap/preload/seccomp.h"
#include "record/heap/preload/sender.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

// Both are variadic, but the ABI passes words to them as to any function.
typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

// Until our constructor has run, these are NULL. An IFUNC resolver can even call us before we are relocated.
static syscall_function *next_syscall;
static prctl_function *next_prctl;

__attribute__((constructor)) static void look_up_functions(void)
{
    next_syscall = dlsym(RTLD_NEXT, "syscall");
    next_prctl = dlsym(RTLD_NEXT, "prctl");
}

static bool is_relocated(void)
{
    static const volatile void *const volatile self = &self;
    return self == &self;
}

static long enter_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    enum { MOST_ERRORS = 4095 };
#if defined __x86_64__
    register long result __asm__("rax") = number, r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+r"(result)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#elif defined __aarch64__
    register long result __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d,
                         x4 __asm__("x4") = e, x5 __asm__("x5") = f, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
#endif
    long value = result;
    if (value >= 0 || value < -MOST_ERRORS)
        return value;
    if (is_relocated())
        errno = (int)-value;
    return -1;
}

// Afterwards it may be too late to connect.
static void begin_install(void)
{
    if (is_relocated())
        sender_connect();
    seccomp_begin_install();
}

// NOLINTBEGIN(performance-no-int-to-ptr): a system call's arguments are numbers.

// The filter can be read only now that the kernel has vouched for its address.
static void end_install(long result, bool is_strict, long filter)
{
    seccomp_end_install(result >= 0 ? (const struct sock_fprog *)filter : NULL, result >= 0 && is_strict);
}

EXPORTED syscall_function our_syscall __asm__("syscall");
long our_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_execve && next_syscall)
        c = (long)ENVIRONMENT_FOR((char *const *)c, AT_FDCWD, (const char *)a, false);
    bool is_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
    bool installs = is_prctl || (number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER);
    if (installs)
        begin_install();
    long result = (next_syscall ?: enter_kernel)(number, a, b, c, d, e, f);
    if (installs)
        end_install(result, is_prctl ? b == SECCOMP_MODE_STRICT : (unsigned)a == SECCOMP_SET_MODE_STRICT, c);
    // A tail call could store its last argument in the frame of a caller that has passed none.
    __asm__ volatile("");
    return result;
}

// NOLINTEND(performance-no-int-to-ptr)

EXPORTED prctl_function our_prctl __asm__("prctl");
int our_prctl(int option, long a, long b, long c, long d)
{
    if (option == PR_SET_SECCOMP)
        begin_install();
    int result = next_prctl ? next_prctl(option, a, b, c, d) : (int)enter_kernel(SYS_prctl, option, a, b, c, d, 0);
    if (option == PR_SET_SECCOMP)
        end_install(result, a == SECCOMP_MODE_STRICT, b);
    return result;
}
