// Allocation that never returns NULL, and the few macros that every file uses.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
// For a hot function: with its helpers inlined, its cursors stay in registers.
#define FLATTENED __attribute__((flatten))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

// An index that refers to nothing.
#define NONE UINT32_MAX

enum { CACHE_LINE_SIZE = 64 };

static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile(""); // or gcc finds that the caller does nothing, and drops it
}

// The one failure that is not a value. The default aborts; a program may link its own.
_Noreturn void out_of_memory(void);

// The memory is zeroed.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);

// An array of indexes that are all NONE.
__attribute__((returns_nonnull)) uint32_t *allocate_nones(size_t count);

// For a buffer that is about to be filled. It is not zeroed, and starts a cache line.
__attribute__((returns_nonnull)) void *allocate_large(size_t size);

// These return a string to free().
__attribute__((returns_nonnull)) char *copy_string(const char *string);
__attribute__((returns_nonnull)) char *format_string(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *format_string_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
