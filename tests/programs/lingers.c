// A library that holds node up while it exits, and lets the recorder in STOPPED_AT_END go on meanwhile. With
// -DBEFORE_UNMAPPING the pages of node's code have been discarded by then, and without it they have been unmapped too.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void linger(void)
{
    const char *recorder = getenv("STOPPED_AT_END");
    if (recorder)
        kill(atoi(recorder), SIGCONT);
    usleep(200000);
}

#ifdef BEFORE_UNMAPPING
int munmap(void *address, size_t size)
{
    enum { SMALLEST_CODE_RANGE = 128 << 20 };
    if (size >= SMALLEST_CODE_RANGE)
        linger();
    return (int)syscall(SYS_munmap, address, size);
}
#else
__attribute__((destructor)) static void linger_at_exit(void)
{
    linger();
}
#endif
