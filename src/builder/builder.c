#include "builder/builder.h"

#include "builder/assemble.h"

void builder_init(struct builder *builder, struct builder_context context)
{
    *builder = (struct builder){.context = context,
                                .workers = allocate(context.options->jobs, sizeof *builder->workers),
                                .modules.context = &builder->context,
                                .frames.modules = &builder->modules};
}

struct worker *builder_worker(struct builder *builder, unsigned job)
{
    if (!builder->workers[job].context)
        worker_init(&builder->workers[job], &builder->context);
    return &builder->workers[job];
}

void builder_finish(struct builder *builder)
{
    for (unsigned job = 0; job < builder->context.options->jobs; job++)
        worker_flush(&builder->workers[job]);
    assemble_profile(&builder->frames, builder->workers, builder->context.options->jobs);
}

const struct frame *builder_frame_at(const struct builder *builder, const struct location *location)
{
    const struct frame_builder *frames = &builder->frames;
    uint32_t first = frames->by_location[table_find(&frames->locations, location)].first;
    return &builder->context.profile->frames.items[frames->frames.items[first]];
}

void builder_free(struct builder *builder)
{
    for (unsigned job = 0; job < builder->context.options->jobs; job++)
        worker_free(&builder->workers[job]);
    free(builder->workers);
    frame_builder_free(&builder->frames);
    module_builder_free(&builder->modules);
}
