// The records of a sample that the BPF program writes in the kernel's place.
//
// The kernel finds the end of a stack by a page fault, copies the whole stack every time, and takes the largest copy's
// room in the ring. The program knows where a thread's own stack ends, and sends only the pages that differ from those
// that this CPU sent last. The recorder keeps the same pages for each CPU.
//
// The kernel also follows frame pointers, mostly up to a page fault, before it runs the program. So events that can
// have deltas leave out the user callchain. Only Go needs that, and the program sends it ahead of Go's samples.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CAPTURE_STACK_PAGE = 3, CAPTURE_USER_CHAIN = 4 }; // kinds of record
enum { STACK_PAGE_SIZE = 4096, KEPT_STACK_PAGES = 32, MOST_KERNEL_FRAMES = 256, MOST_USER_CALLERS = 512 };

// Both sides keep a page in the slot that stack_page_slot() gives.
struct stack_page {
    uint64_t kind, address;
    uint64_t words[STACK_PAGE_SIZE / sizeof(uint64_t)];
};

static inline uint32_t stack_page_slot(uint64_t address)
{
    return address / STACK_PAGE_SIZE % KEPT_STACK_PAGES;
}

// The raw data of the sample, which follows its pages. After this header come the kernel's callchain and the stack's
// innermost `top_size` bytes. The rest of the stack is in kept pages.
struct stack_delta {
    uint64_t id; // of the event that took the sample
    uint64_t period;
    uint64_t start;
    uint32_t size;
    uint16_t chain_size, top_size;
    bool has_period;
};

// The return addresses that the frame pointers lead to. Only the first `count` are sent.
struct user_chain {
    uint32_t kind, count;
    uint64_t callers[MOST_USER_CALLERS];
};
