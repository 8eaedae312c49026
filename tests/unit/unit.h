#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail // ours is in base/error.h

#define TEST(name) static void name(__attribute__((unused)) void **state)

int run_base_tests(void);
int run_name_tests(void);
int run_unwind_tests(void);

// xorshift64: the same numbers on every run.
static inline uint64_t next_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
