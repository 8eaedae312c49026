// The library's end of the channel. It takes no lock, allocates nothing, keeps no descriptor and leaves errno alone, so
// it can be used anywhere: before main, in a signal handler, after fork and while a thread exits.
#pragma once

#include "record/heap/protocol.h"

#include <stddef.h>

enum { SMALLEST_PAGE = 4096 };

// The channel's `frame_words`, or zeros.
extern const uint8_t *sender_frame_words;

// Connects to the recorder, unless that has been tried. Returns false if there is none, or none yet.
bool sender_connect(void);

// Whether sender_connect() has failed for good.
bool sender_is_alone(void);

// Notes that this process has memory of its own, as after a fork.
void sender_own_memory(void);

struct address_range {
    uintptr_t start, end;
};

// Returns the whole pages of one of the large things that we add to the process: this library, and the channel. The
// sender must be connected.
enum { SENDER_RANGES = 2 };
struct address_range sender_range(size_t number);

// Calls gap_stream_renew() with the recorder's gaps. The sender must be connected.
bool sender_renew_gap(struct gap_stream *stream);

uint64_t sender_now(void);

// Reports an event, with the caller's stack if it is a sample. An event without a time gets the present one.
void sender_send(struct heap_event event);
