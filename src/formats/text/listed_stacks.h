// What the readers of tracers' output share. bpftrace, bcc and DTrace list each stack with a frame on each line, the
// innermost first, and then its count.
#pragma once

#include "formats/exchange/import.h"
#include "formats/text/shards.h"

// Set `exchange`, and zero the rest.
struct listed_stacks {
    struct exchange *exchange;
    VECTOR(struct frame) frames; // of the present stack, innermost first
    struct thread thread;        // likewise
    struct text_shard skipped;   // only counts the lines that cannot be read
    text_buffer text;
};

// Adds a line's frame to the present stack. The line is `[ADDRESS] [MODULE`]NAME[+OFFSET] [(MODULE)]`, an address,
// or SystemTap's `ADDRESS : NAME+OFFSET/SIZE [MODULE]`.
void listed_stacks_add_frame(struct listed_stacks *stacks, struct cursor line);

// Returns 1 if a frame's line shows that it is the kernel's, -1 if it shows that it is user code, and else 0.
int listed_frame_side(struct cursor line);

// Makes the frames from `first` to `end` the kernel's, if they have come through one of its entries. Returns whether
// so.
bool listed_stacks_mark_kernel(struct listed_stacks *stacks, size_t first, size_t end);

// Names the present stack's thread. `id` is 0 if it is not known.
void listed_stacks_set_thread(struct listed_stacks *stacks, struct cursor name, uint32_t id);

// Ends the present stack, and adds it to the exchange unless `count` is 0.
void listed_stacks_end(struct listed_stacks *stacks, uint64_t count);

// Warns of the skipped lines, and frees the memory.
void listed_stacks_finish(struct listed_stacks *stacks);
