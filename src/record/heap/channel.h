// The recorder's end of the channel that protocol.h describes.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "record/heap/protocol.h"

#include <pthread.h>

// A copy of a slot's message. The programs can write to the slot at any time, so its contents are not to be trusted.
struct received_message {
    struct heap_message message;
    uint32_t slot, state;
};

typedef VECTOR(struct received_message) received_vector;

// A zeroed one is closed.
struct channel {
    struct heap_channel *shared;
    int id;
    pthread_t listener;
    bool has_listener;
    atomic_bool is_closing;
    uint32_t writing[HEAP_SLOTS]; // the states at the last sweep
    uint64_t next_sweep;
};

// Creates the shared memory, with gaps of `mean` bytes on average. It is gone once the last process has let go of it.
bool channel_open(struct channel *channel, uint64_t mean, struct error *error);

// From here on, a thread that waits for the recorder ends target_wait() at once. With `holds_all`, each does at each
// sample. The channel must not move.
void channel_listen(struct channel *channel, bool holds_all);

// Replaces the list with the messages up to a time, in the order of time. Each must then be released.
void channel_receive(struct channel *channel, uint64_t until, received_vector *messages);

static inline bool is_thread_held(const struct received_message *received)
{
    return received->state % SLOT_PHASES == SLOT_HELD;
}

// Frees a message's slot, and lets its thread go on if that is held.
void channel_release(struct channel *channel, const struct received_message *received);

// Wakes the threads that wait for a free slot.
void channel_end_round(struct channel *channel);

// Has a process's threads wait while their samples are read.
void channel_hold_process(struct channel *channel, uint32_t pid);

// Sets a caller's entry in `frame_words`.
void channel_describe_caller(struct channel *channel, uint64_t return_address, uint8_t words);

// Programs that still run go on without waiting.
void channel_close(struct channel *channel);
