// Preloaded, it holds the recorder up for a while after it has switched an event on or off for the CALLth time.
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CALL
#define CALL 1
#endif

int ioctl(int descriptor, unsigned long request, ...)
{
    static int calls;
    va_list rest;
    va_start(rest, request);
    long result = syscall(SYS_ioctl, descriptor, request, va_arg(rest, void *));
    va_end(rest);
    if ((request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) && ++calls == CALL)
        usleep(200000);
    return (int)result;
}
