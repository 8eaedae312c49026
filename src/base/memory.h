// Allocation that never returns NULL, scope guards that free memory, and the few macros that every file uses.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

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

// Calls `function` with the address of a local variable when that goes out of scope. It must be initialised by then.
#define CLEANUP(function) __attribute__((cleanup(function)))

// Frees a local pointer, or the items of a local vector, when it goes out of scope.
#define AUTO_FREE CLEANUP(free_first_pointer)

static inline void free_first_pointer(const void *variable)
{
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

// Handles the only failure that is not returned as a value. The default aborts; a program may link its own.
_Noreturn void out_of_memory(void);

// These return memory to free(). allocate() zeroes it, and reallocate() does not.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);

// Returns an array of indexes that are all NONE.
__attribute__((returns_nonnull)) uint32_t *allocate_nones(size_t count);

// Returns a buffer that the caller is about to fill. It is not zeroed, and it starts on a cache line.
__attribute__((returns_nonnull)) void *allocate_large(size_t size);

// These return a string to free().
__attribute__((returns_nonnull)) char *copy_string(const char *string);
__attribute__((returns_nonnull)) char *format_string(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *format_string_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

// In a variadic function whose last named parameter is `format`, formats its arguments into a string to free().
#define format_own_arguments(format)                                                                                   \
    ({                                                                                                                 \
        va_list own_arguments;                                                                                         \
        va_start(own_arguments, format);                                                                               \
        char *formatted = format_string_list(format, own_arguments);                                                   \
        va_end(own_arguments);                                                                                         \
        formatted;                                                                                                     \
    })
