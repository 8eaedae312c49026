#include "base/memory.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 // from Linux 5.14 on; an older one refuses it, which does no harm
#endif

enum {
    WORTH_POPULATING = 128 << 10,
    MOST_POPULATED = 64 << 20, // so that a size which outside data has made up costs no memory
};

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), size));
}

uint32_t *allocate_nones(size_t count)
{
    return memset(reallocate(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

// Huge pages would be slower still in a virtual machine that gives its free memory back to the host.
void *allocate_large(size_t size)
{
    size = (size / CACHE_LINE_SIZE + 1) * CACHE_LINE_SIZE;
    char *memory = checked(aligned_alloc(CACHE_LINE_SIZE, size));
    size_t slack = (uintptr_t)memory % (size_t)getpagesize();
    if (size >= WORTH_POPULATING && size <= MOST_POPULATED)
        madvise(memory - slack, size + slack, MADV_POPULATE_WRITE); // spares a fault for each page
    return memory;
}

char *copy_string(const char *string)
{
    return checked(strdup(string));
}

char *format_string_list(const char *format, va_list arguments)
{
    char *string;
    if (vasprintf(&string, format, arguments) < 0)
        out_of_memory();
    return string;
}

char *format_string(const char *format, ...)
{
    return format_own_arguments(format);
}
