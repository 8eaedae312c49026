#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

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

// Large tables are read at random, and page faults and TLB misses cost more than the reading.
static void *on_huge_pages(void *memory, size_t size)
{
    if (size >= HUGE_PAGE_SIZE) {
        size_t slack = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - slack, malloc_usable_size(memory) + slack, MADV_HUGEPAGE);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return on_huge_pages(checked(calloc(MAX(count, 1), size)), count * size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return on_huge_pages(checked(reallocarray(memory, MAX(count, 1), size)), count * size);
}

uint32_t *allocate_nones(size_t count)
{
    return memset(reallocate(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

void *allocate_large(size_t size)
{
    if (size < HUGE_PAGE_SIZE / 2)
        return reallocate(NULL, size, 1);
    size = (size + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
    return on_huge_pages(checked(aligned_alloc(HUGE_PAGE_SIZE, size)), size);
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
    va_list arguments;
    va_start(arguments, format);
    char *string = format_string_list(format, arguments);
    va_end(arguments);
    return string;
}
