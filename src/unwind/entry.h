// Telling whether a stack's outermost frame is where its thread began.
#pragma once

#include "unwind/rule.h"

enum entry_verdict {
    NOT_ENTRY,
    MAYBE_ENTRY, // the code has no name, and the C library's start routine could be anywhere in this file
    THREAD_ENTRY,
    START_ROUTINE, // what the entry calls, which ends a chain of frame pointers
};

bool is_start_routine(const char *name);

// A zeroed one is ready. Free its arena.
struct entry_judge {
    struct arena rules;
    const struct binary *libc; // the last one seen, and where it has _setjmp
    uint64_t setjmp;
};

// `name` is the function's, or NULL.
enum entry_verdict judge_entry(struct entry_judge *judge, struct binary *binary, uint64_t address, const char *name);
