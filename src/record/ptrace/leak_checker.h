// Recognizes processes that must never be stopped. When a program that is built with AddressSanitizer or LeakSanitizer
// exits, its leak checker attaches to all its threads by ptrace, and the program fails if we have one of them.
#pragma once

#include "base/table.h"

// What was found of a process while it had reserved that many terabytes of addresses.
struct leak_checker_verdict {
    struct leak_checker_key {
        uint32_t pid, terabytes;
    } key;
    bool is_known, checks_leaks;
};

typedef TABLE(struct leak_checker_verdict) leak_checker_cache;

// Whether the process of the living thread `tid` will check for leaks. The cache starts zeroed, and is the caller's to
// free with table_free().
bool leak_checker_is_present(leak_checker_cache *cache, uint32_t pid, uint32_t tid);
