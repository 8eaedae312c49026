// The one way from samples to a profile. A reader gives samples to a worker on each of its threads, and then finishes:
//
//   worker.c      walks samples into stacks of locations, and sums them
//   frames.c      names each distinct location, through the symbolizer
//   modules.c     says which files were used for that
//   translator.c  turns the workers' stacks into the profile's
//   assemble.c    runs that on all cores, and adds up the samples
#pragma once

#include "builder/frames.h"
#include "builder/worker.h"

struct builder {
    struct builder_context context;
    struct worker *workers; // one for each job. Their `threads` may be read after builder_finish().
    struct module_builder modules;
    struct frame_builder frames;
};

// The builder must not move, and what the context points to must outlive it. The context's last five members may be
// set later, before the first worker is asked for.
void builder_init(struct builder *builder, struct builder_context context);

// Returns the worker of a job, numbered as parallel_for() does. Each may be used by one thread at a time.
struct worker *builder_worker(struct builder *builder, unsigned job);

// Adds all that the workers have to the profile. It cannot fail: troubles become the profile's notes. Call it once.
void builder_finish(struct builder *builder);

// Returns the outermost frame of a location that a worker has met. Call it after builder_finish().
const struct frame *builder_frame_at(const struct builder *builder, const struct location *location);

void builder_free(struct builder *builder);
