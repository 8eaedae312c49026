// Turns a worker's stacks of locations into the profile's stacks of frames, and decides how each stack ends. Several
// threads can do that at once, each with a translator of its own.
#pragma once

#include "builder/frames.h"
#include "builder/worker.h"
#include "profile/shared_tree.h"
#include "unwind/entry.h"

// What the translators share. All members are private.
struct translation_context {
    const struct frame_builder *frames;
    struct shared_tree stacks;
    uint32_t truncated;          // the frame
    atomic_uchar *entry_kinds;   // by location: an enum entry_kind plus one, or 0 until it is needed
    atomic_uchar *plumbing;      // by frame: whether it is plumbing plus one, or 0 until it is needed
    size_t frame_count;          // of `plumbing`, which lacks the frames that translators add
    pthread_mutex_t frames_lock; // guards the profile's frames and strings
    struct translator *translators;
    unsigned jobs;
};

// The frame builder must have run. Until translation_end(), only translators may touch the profile's stacks, frames and
// strings, and the context must not move.
void translation_begin(struct translation_context *context, const struct frame_builder *frames, unsigned jobs);
void translation_end(struct translation_context *context);

// What has become of one worker's locations and stacks. The arrays go by the worker's own numbers. Set `worker`, and
// zero the rest.
struct translated_worker {
    struct worker *worker;
    struct translated_location *locations;
    struct translated_stack *stacks;
};

// Gives the frame builder a worker's locations, before it runs. Only one thread may call this at a time.
void translated_worker_add_locations(struct translated_worker *own, struct frame_builder *frames);
void translated_worker_free(struct translated_worker *own);

// Translates the worker's tree, and the stacks of its spans and witnesses. `job` is as in parallel_for().
void translate_tree(struct translation_context *context, unsigned job, struct translated_worker *own);

// After translate_tree(), sets `in_profile` in some of the worker's samples. Their threads must be in the profile.
void translate_samples(struct translation_context *context, unsigned job, const struct translated_worker *own,
                       struct worker_sample *samples, size_t count);
