// Preloaded, it refuses a ring of more than 128 KB, as the kernel does when a user has little memory left to lock.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    char path[32], target[64] = "";
    if (descriptor >= 0 && flags & MAP_SHARED && size > (128 << 10) + (size_t)getpagesize()) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[perf_event]")) {
            errno = EPERM;
            return MAP_FAILED;
        }
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor,
                           offset); // NOLINT(performance-no-int-to-ptr)
}
