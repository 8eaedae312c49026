// Another tool's profile on its way into ours. Its reader lists libraries, places in code, stacks of places and
// samples. Finishing the draft names the places that are only addresses, and applies the user's options.
#pragma once

#include "base/text.h"
#include "formats/reader.h"
#include "symbols/binary.h"

struct draft_library {
    uint32_t module;
    uint64_t first_offset, end_offset; // how much of the file was mapped; 0 if unknown
    bool has_offsets;                  // its addresses are offsets in the file; else they count from its first segment
    uint32_t breakpad_id;              // in the profile's strings
};

struct draft_place {
    uint32_t first, count; // in the draft's `frames`, outermost first
    uint32_t library;      // NONE unless it is yet to be named
    uint64_t address;
};

struct draft_sample {
    uint64_t time;
    struct amount amount;
    uint32_t stack;
    struct thread thread;
};

struct demangled_name {
    uint32_t symbol, name;
};

struct draft {
    struct profile *profile;
    const struct input *input;
    const struct load_options *options;
    VECTOR(struct draft_library) libraries;
    VECTOR(struct draft_place) places;
    index_vector frames;
    struct stack_tree stacks; // of places
    VECTOR(struct draft_sample) samples;
    VECTOR(struct lifetime) lifetimes;
    TABLE(struct demangled_name) demangled;
    text_buffer name;

    const char *event, *unit;
    uint32_t frequency;
    enum event_kind kind;
    bool has_times;
    uint64_t wall_offset; // from its times to those since 1970, modulo 2^64; meaningful if `has_date`
    bool has_date;
};

void draft_init(struct draft *draft, struct profile *profile, const struct input *input,
                const struct load_options *options);
void draft_free(struct draft *draft);

// The profile's module, for two of its strings. The build id is in hexadecimal, and may be 0.
uint32_t draft_module(struct draft *draft, uint32_t path, uint32_t build_id);

// The profile's string for a name that another tool may have left mangled.
uint32_t draft_demangle(struct draft *draft, uint32_t name);

// Adds a place without frames, and gives its number.
uint32_t draft_place(struct draft *draft);

// Adds a frame on top of the last place's. Its kind may be left to its module and its name.
void draft_frame(struct draft *draft, struct frame frame);

// Adds a place that is only an address in one of `libraries`, or in none.
uint32_t draft_address(struct draft *draft, uint32_t library, uint64_t address);

// Gives frames to those. Part of draft_finish().
void draft_name_addresses(struct draft *draft);

bool draft_finish(struct draft *draft, struct error *error);
