#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail // ours is in base/error.h

#define TEST(name) static void name(__attribute__((unused)) void **state)

// Begins a file's function that runs its tests and returns how many failed. The linker lists these for main().
#define SUITE(name)                                                                                                    \
    static int name(void);                                                                                             \
    __attribute__((section("suites"), used)) static int (*const name##_entry)(void) = name;                            \
    static int name(void)

// xorshift64: the same numbers on every run.
static inline uint64_t next_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
