// What the recorder and allocator.bpf.c say to each other, where uprobes stand in for the preloaded library.
#pragma once

#include "record/heap/protocol.h"

// A probe's cookie. The functions of one kind take the same arguments.
enum allocator_function {
    PROBED_FREE,
    PROBED_MALLOC,
    PROBED_CALLOC,
    PROBED_REALLOC,
    PROBED_MEMALIGN,
    PROBED_POSIX_MEMALIGN,
    PROBED_MMAP,
    PROBED_MUNMAP,
    PROBED_MREMAP,
    PROBED_MPROTECT,
    // These are the ends of any of them.
    PROBED_RETURN, // a `ret` instruction
    PROBED_FILL,   // a jump to a function that returns its first argument
};

// A report is a struct heap_message. That of a sample is followed by whole pages, the first with the stack pointer.
enum { PROBED_PAGE_SIZE = 4096 };

// The only item of the map `shared`.
struct allocator_shared {
    uint64_t namespace_device, namespace_inode; // of the recorder's pids
    uint64_t lost, gap_entries;
};
