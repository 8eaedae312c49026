#include "formats/perf/load/session.h"

#include "base/clock.h"

static void add_share(struct harvest *harvest, const struct event_use *use, uint64_t period)
{
    if (use->event != NONE)
        vector_push(&harvest->shares, (struct share){use, use->fixed_weight ? use->fixed_weight : period});
}

// What a sample counts for: its own event, or for PERF_SAMPLE_READ those of its group that have grown; and the time off
// the CPU that began with it.
static void find_shares(const struct session *session, struct harvest *harvest, const struct record *record,
                        const struct perf_sample *sample)
{
    const struct recording *recording = &session->recording;
    if (recording->header.events.items[sample->event].sample_type & PERF_SAMPLE_READ) {
        const struct counter_step *steps = recording->counter_steps.items;
        size_t count = recording->counter_steps.count;
        for (size_t i = count_below(steps, count, sizeof *steps, record->position);
             i < count && steps[i].position == record->position; i++)
            add_share(harvest, &session->events[steps[i].event], steps[i].growth);
    } else {
        add_share(harvest, &session->events[sample->event], sample->period);
    }
    const struct off_cpu_interval *intervals = recording->off_cpu.intervals.items;
    size_t count = recording->off_cpu.intervals.count,
           index = count_below(intervals, count, sizeof *intervals, record->position);
    if (index < count && intervals[index].position == record->position)
        add_share(harvest, &session->off_cpu, intervals[index].duration);
}

static bool is_selected(const struct session *session, const struct perf_sample *sample)
{
    return sample->time >= session->times.first && sample->time <= session->times.last &&
           ranges_hold(&session->options->selection.cpus, sample->cpu);
}

// A sample on its way through a batch.
struct read_sample {
    struct record record;
    struct perf_sample sample;
    uint64_t moment;
    uint32_t thread;
    size_t first_share, share_count; // in the harvest's; none if it is not wanted
    struct glance glance;
    struct known_callers *known; // the place for its callers; NULL if a glance shows nothing
};

static void add_shares(const struct session *session, struct harvest *harvest, const struct read_sample *read,
                       uint32_t callers, uint32_t leaf, bool misses_caller)
{
    for (size_t i = 0; i < read->share_count; i++) {
        const struct share *share = &harvest->shares.items[read->first_share + i];
        uint16_t event = (uint16_t)share->use->event;
        struct raw_sample raw = {{callers, leaf, read->thread, event, misses_caller},
                                 share->use->shown ? (struct amount){share->weight, 1} : (struct amount){0}};
        struct timed_sample timed = {read->sample.time, share->weight, .thread = read->thread, read->sample.cpu, event};
        harvest_add(harvest, raw, session->keeps_times ? &timed : NULL);
    }
}

static void gather_by_glance(const struct session *session, struct harvest *harvest, const struct read_sample *read)
{
    const struct glance *glance = &read->glance;
    struct known_callers *known = read->known;
    if (known->stack == EMPTY_STACK || known->hash != glance->callers[0] ||
        known->more_hash != (uint32_t)glance->callers[1]) {
        walk_sample(&harvest->walker, &read->sample, read->moment);
        *known =
            (struct known_callers){glance->callers[0], (uint32_t)glance->callers[1], harvest_callers(harvest, NONE)};
    }
    uint32_t leaf = resolver_lookup(&harvest->walker.resolver, &glance->leaf.view, glance->leaf.address);
    add_shares(session, harvest, read, known->stack, leaf, false);
}

static void gather_by_walk(const struct session *session, struct harvest *harvest, const struct read_sample *read)
{
    struct walker *walker = &harvest->walker;
    walk_sample(walker, &read->sample, read->moment);
    uint32_t comm = harvest->threads.items[read->thread].key.comm;
    uint32_t link = comm == NONE || session->options->joining != JOIN_INFERRED
                        ? NONE
                        : links_observe(&harvest->links, walker, comm);
    harvest->has_joinable_stacks |= link != NONE;
    if (read->share_count)
        add_shares(session, harvest, read, harvest_callers(harvest, link), walker->locations.items[0],
                   walker->misses_caller);
}

// Adds a sample that was not recorded, and whose only frame is a marker.
static void gather_marker(struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                          const struct event_use *use, enum location_kind marker)
{
    uint32_t thread = is_selected(session, sample) ? choose_thread(session, harvest, sample, sample->time) : NONE;
    if (thread == NONE)
        return;
    prepare_harvest(session, harvest);
    struct walker *walker = &harvest->walker;
    walker->locations.count = harvest->shares.count = 0;
    walker->end = STACK_ABSENT;
    add_share(harvest, use, sample->period);
    vector_push(&walker->locations, table_intern(&walker->resolver.locations, &(struct location){.kind = marker}));
    struct read_sample read = {.sample = *sample, .thread = thread, .share_count = harvest->shares.count};
    add_shares(session, harvest, &read, harvest_callers(harvest, NONE), walker->locations.items[0], false);
}

static void gather_stackless_time(struct session *session, struct harvest *harvest)
{
    for_each (interval, &session->recording.off_cpu.intervals) {
        struct perf_sample sample = {.pid = interval->pid,
                                     .tid = interval->tid,
                                     .cpu = NONE,
                                     .time = interval->start,
                                     .period = interval->duration};
        if (interval->position == NO_SAMPLE)
            gather_marker(session, harvest, &sample, &session->off_cpu, LOCATION_NO_STACK);
    }
}

// The time is spread over its interval in pieces of about a sample's weight, so that timelines show it like any other.
static void gather_unsampled_time(struct session *session, struct harvest *harvest)
{
    enum { MOST_PIECES = 1 << 20 };
    const struct perf_header *header = &session->recording.header;
    if (!header->unsampled.count || !header->events.count || session->events[0].fixed_weight)
        return;
    const struct perf_event *event = header->events.items;
    uint64_t period = MAX(event->period, 1), least_piece = 1;
    for_each (entry, &header->unsampled)
        least_piece += entry->amount / MOST_PIECES;
    period = MAX(perf_event_has(event, ATTRIBUTE_FREQUENCY) ? NANOSECONDS_PER_SECOND / period : period, least_piece);
    for_each (entry, &header->unsampled) {
        uint64_t count = (entry->amount + period - 1) / period;
        for (uint64_t i = 0; i < count; i++) {
            struct perf_sample sample = {.pid = entry->pid, .tid = entry->pid, .cpu = NONE};
            sample.time = entry->end - (entry->end - entry->start) / count * i;
            sample.period = MIN(entry->amount - i * period, period);
            gather_marker(session, harvest, &sample, &session->events[0], LOCATION_NOT_SAMPLED);
        }
    }
}

// Fails if it is of no use.
static bool read_sample(const struct session *session, struct harvest *harvest, struct read_sample *read)
{
    const struct perf_sample *sample = &read->sample;
    if (!perf_sample_read(&session->recording.header, &read->record, SAMPLE_WHOLE, &read->sample)) {
        harvest->unreadable_count++;
        return false;
    }
    read->first_share = harvest->shares.count;
    if (is_selected(session, sample))
        find_shares(session, harvest, &read->record, sample);
    read->share_count = harvest->shares.count - read->first_share;
    // A sample that is not wanted still bears witness for joining, so that a filter changes no stack.
    if (!read->share_count && (!cursor_left(&sample->stack) || session->options->joining != JOIN_INFERRED))
        return false;
    read->moment = recording_moment(&session->recording, &read->record, sample);
    read->thread = choose_thread(session, harvest, sample, read->moment);
    return read->thread != NONE;
}

// Looks at several samples before it gathers any, so that they wait for memory together. Fails at the end.
static bool gather_batch(const struct session *session, struct harvest *harvest, struct chunk *chunk)
{
    enum { BATCH_SIZE = 32 };
    struct read_sample batch[BATCH_SIZE];
    const struct location_query *leaves[BATCH_SIZE];
    size_t count = 0, leaf_count = 0;
    harvest->shares.count = 0;
    while (count < BATCH_SIZE && chunk_next_record(chunk, &batch[count].record)) {
        struct read_sample *read = &batch[count];
        if (read->record.type != PERF_RECORD_SAMPLE || !read_sample(session, harvest, read))
            continue;
        count++;
        read->known = NULL;
        if (walker_glance(&harvest->walker, &read->sample, read->moment, &read->glance)) {
            read->known = &harvest->known_callers[read->glance.callers[1] >> 32 & harvest->known_callers_mask];
            prefetch(read->known);
            leaves[leaf_count++] = &read->glance.leaf;
        }
    }
    resolver_prepare(&harvest->walker.resolver, leaves, leaf_count);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            walker_expect(&harvest->walker, &batch[i + 1].sample);
        if (batch[i].known)
            gather_by_glance(session, harvest, &batch[i]);
        else
            gather_by_walk(session, harvest, &batch[i]);
    }
    return count == BATCH_SIZE;
}

static void gather_chunk(struct session *session, size_t index, struct harvest *harvest)
{
    prepare_harvest(session, harvest);
    struct chunk chunk = record_source_take(&session->recording.source, index, &harvest->buffer);
    struct bytes extent = {chunk.records.next, cursor_left(&chunk.records)};
    while (gather_batch(session, harvest, &chunk))
        continue;
    harvest_flush(harvest);
    if (chunk.file)
        file_release(chunk.file, extent);
    report_progress(&session->options->progress, "unwinding", index, session->recording.source.chunks.count);
}

static void do_task(void *context, size_t index, unsigned worker)
{
    struct session *session = context;
    if (index > 0)
        gather_chunk(session, index - 1, &session->harvests[worker]);
    else if (session->recording.kernel_sample_count)
        kernel_kallsyms(&session->module_map.kernel); // slow, and cannot be split, so it goes first
}

void gather_samples(struct session *session)
{
    // Each worker adds a harvest to hold and to merge, so more of them need more work to be worth it.
    enum { ALWAYS_WORTH_IT = 8, CHUNKS_PER_WORKER = 8 };
    size_t chunks = session->recording.source.chunks.count, useful = MAX(chunks / CHUNKS_PER_WORKER, ALWAYS_WORTH_IT);
    parallel_for((unsigned)MIN(session->options->jobs, useful), 1 + chunks, do_task, session);
    gather_stackless_time(session, session->harvests);
    gather_unsampled_time(session, session->harvests);
    harvest_flush(session->harvests);
}
