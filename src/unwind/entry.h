// Tells whether a stack's outermost frame is where its thread began, and so whether the stack is complete.
#pragma once

#include "unwind/rule.h"

enum entry_kind {
    NOT_ENTRY,
    MAYBE_ENTRY, // the code has no name, and the C library's start routine could be anywhere in this file
    THREAD_ENTRY,
    START_ROUTINE, // what the entry calls, which ends a chain of frame pointers
};

// Whether a C library or Go starts its threads in a function of this name.
bool is_start_routine(const char *name);

// What entry_detect() caches. A zeroed detector is ready, and its owner frees `rules`.
struct entry_detector {
    struct arena rules;
    const struct binary *libc; // the last C library seen, and the address of its _setjmp
    uint64_t setjmp;
};

// Classifies an address in a binary whose code has been found. `name` is that of its function, or NULL.
enum entry_kind entry_detect(struct entry_detector *detector, struct binary *binary, uint64_t address,
                             const char *name);
