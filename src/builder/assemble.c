#include "builder/assemble.h"

#include "builder/translator.h"

// A run of one worker's samples.
struct slice {
    struct translated_worker *own;
    size_t start, end;
};

struct assembler {
    struct profile *profile;
    struct frame_builder *frames;
    size_t node_count, sample_count, most_samples, most_locations; // of all workers, and of the largest
    struct translation_context translation;
    struct translated_worker *workers;
    unsigned worker_count;
    VECTOR(struct slice) slices;
    struct ordered_section samples_turn;
};

// Naming is partly serial, so meanwhile another thread touches the profile's fresh pages.
static void prepare(void *context, size_t index, unsigned job)
{
    (void)job;
    struct assembler *assembler = context;
    struct profile *profile = assembler->profile;
    if (index == 0) {
        // The workers have most of their locations in common.
        table_reserve(&assembler->frames->locations, assembler->most_locations * 3 / 2);
        for (unsigned i = 0; i < assembler->worker_count; i++)
            translated_worker_add_locations(&assembler->workers[i], assembler->frames);
        frame_builder_run(assembler->frames);
        return;
    }
    // Room for all the items costs only address space. An index is touched, so it is sized for the largest worker.
    stack_tree_reserve(&profile->stacks, assembler->node_count + assembler->sample_count, assembler->most_samples);
    table_reserve_items(&profile->samples, profile->samples.count + assembler->sample_count);
    table_reserve(&profile->samples, assembler->most_samples);
}

static void add_tree(void *context, size_t index, unsigned job)
{
    struct assembler *assembler = context;
    translate_tree(&assembler->translation, job, &assembler->workers[index]);
}

static void add_samples(struct profile *profile, const struct worker_sample *samples, size_t count)
{
    for (size_t start = 0, end; start < count; start = end) {
        end = MIN(start + LOOKUP_BATCH_SIZE, count);
        for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
            for (size_t i = start; i < end; i++)
                table_prefetch(&profile->samples, &samples[i].in_profile, stage);
        for (size_t i = start; i < end; i++)
            if (samples[i].amount.weight || samples[i].amount.count)
                profile_add_sample(profile, (struct sample){samples[i].in_profile, samples[i].amount});
    }
}

static void add_timeline(struct timeline *timeline, const struct worker *worker)
{
    for_each (span, &worker->spans) {
        span->thread = worker->threads.items[span->thread].in_profile;
        vector_push(&timeline->spans, *span);
    }
    for_each (sample, &worker->timed_samples) {
        const struct sample_key *key = &worker->samples.items[sample->stack].in_profile;
        sample->stack = key->stack;
        sample->end = key->end;
        sample->thread = key->thread;
        vector_push(&timeline->samples, *sample);
    }
}

// One slice's samples go into the profile while the next ones are translated.
static void add_slice(void *context, size_t index, unsigned job)
{
    struct assembler *assembler = context;
    const struct slice *slice = &assembler->slices.items[index];
    struct worker *worker = slice->own->worker;
    size_t count = slice->end - slice->start;
    struct worker_sample *samples = count ? worker->samples.items + slice->start : NULL;
    translate_samples(&assembler->translation, job, slice->own, samples, count);
    ordered_section_begin(&assembler->samples_turn, index);
    add_samples(assembler->profile, samples, count);
    if (slice->end == worker->samples.count) {
        add_timeline(&assembler->profile->timeline, worker);
        translated_worker_free(slice->own);
        worker_free_samples(worker);
    }
    ordered_section_end(&assembler->samples_turn);
}

// A worker without samples gets an empty slice.
static void cut_into_slices(struct assembler *assembler, struct translated_worker *own)
{
    enum { SLICE_SIZE = 1 << 12 };
    size_t count = own->worker->samples.count;
    for (size_t start = 0; !start || start < count; start += SLICE_SIZE)
        vector_push(&assembler->slices, (struct slice){own, start, MIN(start + SLICE_SIZE, count)});
}

static void add_threads(struct worker *worker)
{
    for_each (thread, &worker->threads)
        if (thread->is_selected && thread->in_profile == NONE)
            thread->in_profile = thread_intern(worker->context, thread->key);
}

void assemble_profile(struct frame_builder *frames, struct worker *workers, unsigned count)
{
    AUTO_FREE struct translated_worker *translated = allocate(count, sizeof *translated);
    struct assembler assembler = {frames->modules->context->profile, frames, .workers = translated, count};
    unsigned jobs = 1;
    for (unsigned i = 0; i < count; i++) {
        translated[i].worker = &workers[i];
        cut_into_slices(&assembler, &translated[i]);
        assembler.node_count += workers[i].stacks.nodes.count;
        assembler.sample_count += workers[i].samples.count;
        assembler.most_samples = MAX(assembler.most_samples, workers[i].samples.count);
        assembler.most_locations = MAX(assembler.most_locations, worker_resolver(&workers[i])->locations.count);
        // Adding up the samples takes a thread of its own, beside one for each worker that has run.
        jobs += workers[i].context && jobs < count;
    }
    parallel_for(jobs, 2, prepare, &assembler);
    for (unsigned i = 0; i < count; i++)
        add_threads(&workers[i]);
    translation_begin(&assembler.translation, frames, jobs);
    parallel_for(jobs, count, add_tree, &assembler);
    parallel_for(jobs, assembler.slices.count, add_slice, &assembler);
    translation_end(&assembler.translation);
    vector_free(&assembler.slices);
}
