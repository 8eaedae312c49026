// Pairs the hits of probes into calls. An exit belongs to the entry with the same frame. That needs no model of the
// thread's stack, and so holds for recursion, fibers and goroutines alike.
#pragma once

#include "formats/perf/probe_hits.h"
#include "profile/call_timing.h"

struct paired_call {
    uint64_t start, end; // An end that was not seen is the last moment at which the call may have run, or 0 if open.
    uint64_t frame, goroutine;
    uint32_t pid, tid;
    uint32_t function;
    uint32_t jumped_from; // the call with the same frame that made this one as its tail call, or NONE
    uint32_t losses;      // how many times hits had been lost before it began
    uint8_t outcome;      // enum call_outcome
    bool may_tail_call;
};

// A zeroed one is ready.
struct call_pairing {
    VECTOR(struct paired_call) calls; // in the order of their first hits
    uint64_t lost_hits, late_starts;
    index_vector stopped; // functions

    // The rest is private.
    uint32_t losses;
    TABLE(struct frame_slot) slots;
    TABLE(struct thread_calls) threads;
};

// Takes the next hit. The context is the pairing.
void call_pairing_add(void *context, const struct probe_hit *hit);

// Gives the calls that have only one end the recording's start or end as their other.
void call_pairing_finish(struct call_pairing *pairing, uint64_t first_time, uint64_t last_time);

void call_pairing_free(struct call_pairing *pairing);
