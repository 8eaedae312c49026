// Turns locations into the profile's frames. All are collected first, so that the symbolizer reads each file once.
#pragma once

#include "builder/modules.h"
#include "process/location.h"

// The frames that a location stands for: a function, and those that were inlined into it.
struct location_frames {
    uint32_t first, count; // in `frames`, outermost first. An inlined or a named one can have none.
    bool is_start_routine, is_folded;
    const char *function;               // NULL unless it lies in a binary and has a name
    const struct address_frames *names; // NULL unless it lies in a binary
};

// Set `modules`, and leave the rest zeroed.
struct frame_builder {
    struct module_builder *modules;
    TABLE(struct location) locations;    // Add to these before frame_builder_run().
    struct location_frames *by_location; // its result
    index_vector frames;
    VECTOR(struct symbol_query) queries;
    TABLE(uint32_t) interpreters; // the paths of binaries whose frames are plumbing, as the profile's strings
    TABLE(uint32_t) trampolines;  // the frames of a perf map that repeat what runtime frames say
    struct arena *arenas;         // one for each job; they hold the queries' answers
};

// Returns a location for frames that have no address, or that a reader has named itself. They are the profile's,
// outermost first. Only one thread may call this at a time.
struct location frame_builder_add_named(struct frame_builder *builder, const uint32_t *frames, size_t count);

// Names all the locations, on all cores. What cannot be named gets a frame that says where it lies.
void frame_builder_run(struct frame_builder *builder);

// Returns the frame with which a location begins, given the location that called it or NONE. That tells folded
// functions apart. `is_alone` is set if the location's other frames may describe another of those. Only one thread may
// call this at a time.
uint32_t frame_builder_called_frame(const struct frame_builder *builder, uint32_t location, uint32_t caller,
                                    bool *is_alone);

// Whether a frame is an interpreter's plumbing, which is folded into the runtime frame that it serves.
bool frame_builder_is_plumbing(const struct frame_builder *builder, uint32_t frame);

// Returns the frame for code in a module that has no name: "[libc.so.6]", or with the start of its function, unless
// that is 0, "[libc.so.6+0x271d0]".
struct frame unnamed_frame(struct profile *profile, uint32_t module, uint64_t function_start);

// Appends the name of the frames in a function that a perf map or a jitdump calls `name`.
void add_jit_frame_name(text_buffer *text, const char *name, const struct load_options *options);

void frame_builder_free(struct frame_builder *builder);
