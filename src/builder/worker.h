// What one worker has made of its share of a recording's samples.
#pragma once

#include "unwind/join.h"

struct raw_thread {
    struct raw_thread_key {
        uint32_t pid, tid;
        uint32_t comm, process_comm; // in the recording's tasks, or NONE
    } key;
    enum { THREAD_NEW, THREAD_KEPT, THREAD_DROPPED } choice;
};

// What one sample adds to one of the profile's events.
struct share {
    const struct event_use *use;
    uint64_t weight;
};

// All of one worker's samples that have one stack in one thread. Few share their leaf with another, so leaves stay out
// of the tree, which then fits the CPU's caches better.
struct raw_sample {
    struct raw_sample_key {
        uint32_t callers, leaf, thread;
        uint16_t event;
        uint16_t misses_caller;
    } key;
    struct amount amount; // zero for an event that is not shown
};

// An amount that waits for a batch of others, to be added with them.
struct pending_sample {
    struct raw_sample sample;
    uint32_t timed; // the timed sample that is to refer to it, or NONE
};

// Consecutive samples mostly share their thread and their outer frames, which then need no lookup.
struct last_thread {
    uint32_t pid, tid, number;
    size_t epoch;
};

struct last_callers {
    struct location root;
    index_vector locations; // innermost first
    index_vector nodes;     // outermost first, from the root's on
};

// Callers that a glance has shown before, which then need no walk. Nothing checks the hash, so 96 bits of it are kept.
struct known_callers {
    uint64_t hash;
    uint32_t more_hash, stack;
};

// Its stacks, threads and sites have numbers of its own.
struct harvest {
    struct walker walker;
    struct links links;
    struct stack_tree stacks; // of sites; each starts with a LOCATION_ROOT
    TABLE(struct raw_thread) threads;
    TABLE(struct raw_sample) samples;
    VECTOR(struct timed_sample) timed_samples; // whose `stack` is a number in `samples`
    VECTOR(struct span) spans;
    uint64_t unreadable_count;
    bool has_joinable_stacks;
    byte_buffer buffer;
    VECTOR(struct share) shares;
    VECTOR(struct pending_sample) pending;
    struct last_thread last_thread;
    struct last_callers last_callers;
    struct known_callers *known_callers;
    size_t known_callers_mask;
    uint32_t *session_locations; // by its own number
};

void free_stacks(struct harvest *harvest);
void harvest_free(struct harvest *harvest);

// The walker's last stack without its leaf. `link` is where to join it, or NONE.
uint32_t harvest_callers(struct harvest *harvest, uint32_t link);

// `timed` may be NULL. The sample counts only after harvest_flush().
void harvest_add(struct harvest *harvest, struct raw_sample sample, const struct timed_sample *timed);
void harvest_flush(struct harvest *harvest);
