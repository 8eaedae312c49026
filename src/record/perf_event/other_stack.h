// Stack memory that the BPF program sends with a sample because the kernel's copy lacks it: the rest of a deep stack,
// or the stack that a Go thread has switched from. It comes in records of whole pages, each of which continues the
// last.
#pragma once

#include <stdint.h>

enum { CAPTURE_OTHER_STACK = 2 }; // the kind of such a record
enum { OTHER_STACK_PAGE = 4096, OTHER_STACK_RECORD_PAGES = 4, OTHER_STACK_MOST_RECORDS = 8 };

// `size` bytes follow it. A page that is not in memory is all zeros.
struct other_stack_header {
    uint32_t kind, size;
    uint64_t address;
};
