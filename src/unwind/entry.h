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

// `name` is the function's, or NULL. `scratch` is for the rule.
enum entry_verdict judge_entry(struct binary *binary, uint64_t address, const char *name, struct arena *scratch);
