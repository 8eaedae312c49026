#include "formats/perf/load/samples.h"

#include "base/clock.h"
#include "formats/perf/stack.h"

// The context of both passes over the records.
struct sample_pass {
    struct perf_loader *loader;
    struct links *links; // one for each job while joins are inferred; NULL while samples are added
    atomic_uint_fast64_t damaged_count;
};

static struct sample_weight weight_of(const struct event_use *use, uint64_t period)
{
    return (struct sample_weight){use->fixed_weight ? use->fixed_weight : period, (uint16_t)use->event, use->shown,
                                  .is_stretch = use->is_off_cpu && !use->fixed_weight};
}

static void add_weight(sample_weight_vector *weights, const struct event_use *use, uint64_t period)
{
    if (use->event != NONE)
        vector_push(weights, weight_of(use, period));
}

// A sample counts for its events, and for the time off the CPU that began with it.
static void find_weights(const struct perf_loader *loader, const struct record *record,
                         const struct perf_sample *sample, sample_weight_vector *weights)
{
    const struct recording *recording = &loader->recording;
    weights->count = 0;
    struct counter_step own;
    struct counter_steps steps = recording_counter_steps(recording, record, sample, &own);
    for_each (step, &steps) {
        const struct event_use *use = &loader->events[step->event];
        add_weight(weights, use,
                   use->interval ? bursts_duration(&recording->bursts, record->position, use->interval) : step->growth);
    }
    heap_measures_weigh(&loader->heap, sample, weights);
    const struct off_cpu_interval *interval = off_cpu_interval_at(&recording->off_cpu, record->position);
    if (interval && loader->options->waits == WAITS_ALONE)
        add_weight(weights, &loader->off_cpu, interval->duration);
}

// Samples of every event and time are witnesses, so that a filter changes no stack.
static void observe_sample(struct links *links, struct worker *worker, const struct stack_sample *sample)
{
    struct thread_key thread =
        thread_key_at(worker->context->module_map->tasks, sample->pid, sample->tid, sample->moment);
    if (sample->has_copy && thread.comm != NONE && thread_is_selected(worker->context, thread))
        links_observe(links, walker_walk(&worker->walker, sample), thread.comm);
}

static void read_chunk(void *context, struct chunk chunk, size_t index, unsigned job)
{
    struct sample_pass *pass = context;
    struct perf_loader *loader = pass->loader;
    const struct recording *recording = &loader->recording;
    // Reading kallsyms is slow and cannot be split, so it goes first.
    if (index == 0 && recording->kernel_sample_count)
        kernel_kallsyms(&loader->module_map.kernel);
    struct worker *worker = builder_worker(&loader->builder, job);
    struct perf_stack_reader reader = {.recording = recording, .ignores_joins = loader->options->joining == JOIN_NONE};
    AUTO_FREE sample_weight_vector weights = {0};
    for (struct record record; chunk_next_record(&chunk, &record);) {
        struct perf_sample source;
        struct stack_sample *sample = worker_next_sample(worker);
        if (record.type != PERF_RECORD_SAMPLE)
            continue;
        if (!perf_sample_read(&recording->header, &record, SAMPLE_WHOLE, &source)) {
            pass->damaged_count++;
            continue;
        }
        perf_stack_read(&reader, &source, recording_moment(recording, &record, &source), sample);
        if (pass->links) {
            observe_sample(&pass->links[job], worker, sample);
            continue;
        }
        find_weights(loader, &record, &source, &weights);
        worker_add_sample(worker, weights.items, weights.count);
    }
    worker_flush(worker);
    worker_prepare_names(worker);
}

// The walkers join nothing during this pass, because the loader's links are not settled before its end.
static void infer_joins(struct perf_loader *loader, unsigned jobs)
{
    AUTO_FREE struct links *links = allocate(jobs, sizeof *links);
    record_source_for_each_chunk(&loader->recording.source, jobs, &loader->options->progress, "joining", read_chunk,
                                 &(struct sample_pass){loader, .links = links});
    for (unsigned job = 0; job < jobs; job++) {
        links_merge(&loader->links, &links[job]);
        links_free(&links[job]);
    }
    links_settle(&loader->links);
}

// Adds a sample that was not recorded, and whose only frame is a marker.
static void add_marker(struct perf_loader *loader, struct stack_sample sample, const struct event_use *use,
                       uint64_t period)
{
    struct sample_weight weight = weight_of(use, period);
    sample.cpu = NONE;
    sample.moment = sample.time;
    sample.end = STACK_ABSENT;
    struct worker *worker = builder_worker(&loader->builder, 0);
    *worker_next_sample(worker) = sample;
    worker_add_sample(worker, &weight, use->event != NONE);
}

// The time is spread over its interval in pieces of about a sample's weight, so that timelines show it like any other.
static void add_unsampled_time(struct perf_loader *loader)
{
    enum { MOST_PIECES = 1 << 20 };
    const struct perf_header *header = &loader->recording.header;
    if (!header->unsampled.count || !header->events.count || loader->events[0].fixed_weight)
        return;
    const struct perf_event *event = header->events.items;
    uint64_t period = MAX(event->period, 1), least_piece = 1;
    for_each (entry, &header->unsampled)
        least_piece += entry->amount / MOST_PIECES;
    period = MAX(perf_event_has(event, ATTRIBUTE_FREQUENCY) ? NANOSECONDS_PER_SECOND / period : period, least_piece);
    for_each (entry, &header->unsampled) {
        struct stack_sample sample = {.pid = entry->pid, .tid = entry->pid, .placeholder = LOCATION_NOT_SAMPLED};
        for (uint64_t i = 0, count = (entry->amount + period - 1) / period; i < count; i++) {
            sample.time = entry->end - (entry->end - entry->start) / count * i;
            add_marker(loader, sample, &loader->events[0], MIN(entry->amount - i * period, period));
        }
    }
}

uint64_t perf_add_samples(struct perf_loader *loader)
{
    // Each worker has tables to hold and to merge, so more of them need more work to be worth it.
    enum { ALWAYS_WORTH_IT = 8, CHUNKS_PER_WORKER = 8 };
    struct record_source *source = &loader->recording.source;
    unsigned jobs =
        (unsigned)MIN(loader->options->jobs, MAX(source->chunks.count / CHUNKS_PER_WORKER, ALWAYS_WORTH_IT));
    struct sample_pass pass = {.loader = loader};
    if (loader->options->joining == JOIN_INFERRED)
        infer_joins(loader, jobs);
    record_source_for_each_chunk(source, jobs, &loader->options->progress, "unwinding", read_chunk, &pass);
    for_each (interval, &loader->recording.off_cpu.intervals) {
        struct stack_sample sample = {interval->pid, interval->tid, .time = interval->start,
                                      .placeholder = LOCATION_NO_STACK};
        if (interval->position == NO_SAMPLE && loader->options->waits == WAITS_ALONE)
            add_marker(loader, sample, &loader->off_cpu, interval->duration);
    }
    add_unsampled_time(loader);
    return pass.damaged_count;
}
