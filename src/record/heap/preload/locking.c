// Stands in for mlockall(), which would lock this library's tables and the shared memory too. The kernel refuses it if
// the whole address space exceeds RLIMIT_MEMLOCK, and those alone are larger than the usual limit.
#include "record/heap/preload/sampling.h"
#include "record/heap/preload/seccomp.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Returns another library's mlockall(), or NULL. A sanitizer's does nothing, because its shadow memory is larger than
// the machine's.
static __typeof__(mlockall) *find_replacement(void)
{
    Dl_info next, c_library;
    void *function = dlsym(RTLD_NEXT, "mlockall");
    bool is_known = dladdr(function, &next) && dladdr(dlsym(RTLD_NEXT, "getpagesize"), &c_library);
    return is_known && next.dli_fbase != c_library.dli_fbase ? function : NULL;
}

// The lines of /proc/self/maps. stdio would allocate.
struct maps {
    long file, next, count;
    char text[512];
};

// Returns 0 at the end.
static char read_character(struct maps *maps)
{
    if (maps->next >= maps->count) {
        maps->count = syscall(SYS_read, maps->file, maps->text, sizeof maps->text);
        maps->next = 0;
    }
    if (maps->count <= 0)
        return 0;
    return maps->text[maps->next++];
}

static uintptr_t read_address(struct maps *maps)
{
    uintptr_t address = 0;
    for (char digit; (digit = read_character(maps)) >= '0';)
        address = address * 16 + (uintptr_t)(digit >= 'a' ? digit - 'a' + 10 : digit - '0');
    return address;
}

// Returns the size of the program's own mappings, or UINT64_MAX if they cannot be listed. With MCL_CURRENT in `flags`
// it locks them, and like mlockall() passes over those that cannot be filled.
static uint64_t visit_mappings(int flags)
{
    struct maps maps = {.file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC)};
    if (maps.file < 0)
        return UINT64_MAX;
    uint64_t total = 0;
    for (uintptr_t start, end; start = read_address(&maps), (end = read_address(&maps));) {
        // The kernel may have merged a mapping of the program's with one of ours.
        for (size_t i = 0; i < SENDER_RANGES; i++) {
            struct address_range ours = sender_range(i);
            start = start >= ours.start && start < ours.end ? ours.end : start;
        }
        if (start < end && (intptr_t)start >= 0) { // The kernel's vsyscall page is no part of the process.
            total += end - start;
            if (flags & MCL_CURRENT)
                syscall(SYS_mlock2, start, end - start, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        }
        for (char skipped = ' '; skipped && skipped != '\n';)
            skipped = read_character(&maps);
    }
    syscall(SYS_close, maps.file);
    return total;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int mlockall(int flags)
{
    __typeof__(mlockall) *replacement = find_replacement();
    if (replacement)
        return replacement(flags);
    if (!(flags & MCL_CURRENT) || !sender_connect() || !seccomp_allows(NEED_LOCKING_CALLS))
        return (int)syscall(SYS_mlockall, flags);
    int error_number = errno;
    // This fills no page, so ours stay untouched if it succeeds.
    bool is_locked = syscall(SYS_mlockall, flags | MCL_ONFAULT) == 0;
    if (!is_locked && errno != ENOMEM)
        return -1;
    uint64_t size = visit_mappings(0);
    struct rlimit limit;
    if (size == UINT64_MAX || (!is_locked && (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || size > limit.rlim_cur)))
        return (int)syscall(SYS_mlockall, flags);
    for (size_t i = 0; i < SENDER_RANGES; i++)
        syscall(SYS_munlock, sender_range(i).start, sender_range(i).end - sender_range(i).start);
    visit_mappings(flags);
    errno = error_number;
    return flags & MCL_FUTURE ? (int)syscall(SYS_mlockall, flags & ~MCL_CURRENT) : 0;
}
