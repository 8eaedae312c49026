#include "import/perf/session.h"

#include <stdio.h>

const char *name_of_life(const struct tasks *tasks, uint32_t life, uint32_t tid, struct short_text *spare)
{
    if (life != NONE && tasks->lives.items[life].name)
        return string_at(&tasks->strings, tasks->lives.items[life].name);
    snprintf(spare->text, sizeof spare->text, ":%d", (int)tid);
    return tid == 0 ? "swapper" : spare->text;
}

uint32_t choose_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                       uint64_t moment)
{
    const struct tasks *tasks = &session->recording.tasks;
    struct raw_thread_key key = {sample->pid, sample->tid, tasks_life_at(tasks, sample->tid, moment), NONE};
    key.process_life = sample->pid == sample->tid ? key.life : tasks_life_at(tasks, sample->pid, moment);
    struct raw_thread *thread = table_entry(&harvest->threads, &key);
    if (thread->choice == THREAD_NEW) {
        struct short_text spare;
        const char *name = name_of_life(tasks, key.life, key.tid, &spare);
        thread->choice =
            selection_has_thread(&session->options->selection, key.pid, key.tid, name) ? THREAD_KEPT : THREAD_DROPPED;
    }
    return thread->choice == THREAD_KEPT ? (uint32_t)(thread - harvest->threads.items) : NONE;
}

// Consecutive samples mostly share their outer frames, which then need no lookup.
static uint32_t intern_callers(struct harvest *harvest, uint32_t link)
{
    struct walker *walker = &harvest->walker;
    struct site root = {link, walker->end, SITE_ROOT};
    vector_push(&walker->sites, table_intern(&walker->finder.sites, &root));
    size_t count = walker->sites.count - 1, depth = 0;
    const uint32_t *outermost = vector_last(&walker->sites);
    while (depth < MIN(count, harvest->path.count) && harvest->path.items[depth].frame == *(outermost - depth))
        depth++;
    uint32_t stack = depth ? harvest->path.items[depth - 1].caller : EMPTY_STACK;
    harvest->path.count = depth;
    for (; depth < count; depth++) {
        stack = stack_push(&harvest->stacks, stack, *(outermost - depth));
        vector_push(&harvest->path, (struct stack_node){stack, *(outermost - depth)});
    }
    return stack;
}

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
    harvest->shares.count = 0;
    if (recording->header.events.items[sample->event].sample_type & PERF_SAMPLE_READ) {
        const struct counter_step *steps = recording->counter_steps.items;
        size_t count = recording->counter_steps.count;
        for (size_t i = count_below(steps, count, sizeof *steps, record->position);
             i < count && steps[i].position == record->position; i++)
            add_share(harvest, &session->events[steps[i].event], steps[i].growth);
    } else {
        add_share(harvest, &session->events[sample->event], sample->period);
    }
    const struct absence *absences = recording->off_cpu.absences.items;
    size_t count = recording->off_cpu.absences.count,
           index = count_below(absences, count, sizeof *absences, record->position);
    if (index < count && absences[index].position == record->position)
        add_share(harvest, &session->off_cpu, absences[index].duration);
}

static bool is_selected(const struct session *session, const struct perf_sample *sample)
{
    return sample->time >= session->times.first && sample->time <= session->times.last &&
           ranges_hold(&session->options->selection.cpus, sample->cpu);
}

static struct sample_key key_of(const struct pending_share *share)
{
    return (struct sample_key){share->sample.stack, share->sample.thread, share->sample.event, 0, share->misses_caller};
}

// Most leaves and samples are new, and each would wait for memory. In a batch they wait together.
static void add_pending(const struct session *session, struct harvest *harvest)
{
    for_each (share, &harvest->pending) {
        if (share->leaf != NONE)
            share->sample.stack = stack_push(&harvest->stacks, share->sample.stack, share->leaf);
        struct sample_key key = key_of(share);
        table_prefetch(&harvest->samples, &key);
    }
    for_each (share, &harvest->pending) {
        struct sample_key key = key_of(share);
        if (share->shown)
            amount_add(&table_entry(&harvest->samples, &key)->amount, (struct amount){share->sample.weight, 1});
        if (session->keeps_times)
            vector_push(&harvest->timed_samples, share->sample);
    }
    harvest->pending.count = 0;
}

static void add_shares(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                       uint32_t thread, uint32_t link)
{
    enum { BATCH_SIZE = 32 };
    uint32_t stack = intern_callers(harvest, link), leaf = harvest->walker.sites.items[0];
    if (stack + 1 == harvest->stacks.nodes.count) { // right after a new caller it needs no lookup
        stack = stack_push(&harvest->stacks, stack, leaf);
        leaf = NONE;
    } else {
        stack_prefetch(&harvest->stacks, stack, leaf);
    }
    for_each (share, &harvest->shares) {
        struct timed_sample timed = {
            sample->time, share->weight, stack, thread, sample->cpu, (uint16_t)share->use->event, 0};
        vector_push(&harvest->pending,
                    (struct pending_share){timed, leaf, share->use->shown, harvest->walker.misses_caller});
    }
    if (harvest->pending.count >= BATCH_SIZE)
        add_pending(session, harvest);
}

static void gather_sample(const struct session *session, struct harvest *harvest, const struct record *record)
{
    const struct recording *recording = &session->recording;
    struct perf_sample sample;
    if (!perf_sample_read(&recording->header, record, SAMPLE_WHOLE, &sample)) {
        harvest->unreadable_count++;
        return;
    }
    find_shares(session, harvest, record, &sample);
    bool wanted = harvest->shares.count && is_selected(session, &sample);
    // A sample that is not wanted still bears witness for joining, so that a filter changes no stack.
    uint64_t moment = recording_moment(recording, record, &sample);
    uint32_t thread = wanted || cursor_left(&sample.stack) ? choose_thread(session, harvest, &sample, moment) : NONE;
    if (thread == NONE)
        return;
    walk_sample(&harvest->walker, &sample, moment);
    uint32_t life = harvest->threads.items[thread].key.life;
    uint32_t link =
        life == NONE || harvest->walker.ignores_joins ? NONE : links_observe(&harvest->links, &harvest->walker, life);
    harvest->has_joinable_stacks |= link != NONE;
    if (wanted)
        add_shares(session, harvest, &sample, thread, link);
}

void prepare_harvest(struct session *session, struct harvest *harvest)
{
    if (harvest->stacks.nodes.count)
        return;
    walker_init(&harvest->walker, &session->recording, &session->catalog);
    harvest->walker.checks_leaves = session->options->diagnose;
    harvest->walker.ignores_joins = session->options->leaves_truncated;
    stack_tree_init(&harvest->stacks);
}

static void gather_stackless_time(struct session *session, struct harvest *harvest)
{
    for_each (absence, &session->recording.off_cpu.absences) {
        struct perf_sample sample = {.pid = absence->pid, .tid = absence->tid, .cpu = NONE, .time = absence->start};
        uint32_t thread = absence->position == NO_SAMPLE && is_selected(session, &sample)
                              ? choose_thread(session, harvest, &sample, sample.time)
                              : NONE;
        if (thread == NONE)
            continue;
        prepare_harvest(session, harvest);
        struct walker *walker = &harvest->walker;
        walker->sites.count = harvest->shares.count = 0;
        walker->end = STACK_ABSENT;
        walker->misses_caller = false;
        vector_push(&walker->sites, table_intern(&walker->finder.sites, &(struct site){.kind = SITE_NO_STACK}));
        add_share(harvest, &session->off_cpu, absence->duration);
        add_shares(session, harvest, &sample, thread, NONE);
    }
    add_pending(session, harvest);
}

static void gather_chunk(struct session *session, size_t index, struct harvest *harvest)
{
    prepare_harvest(session, harvest);
    struct chunk chunk = record_source_take(&session->recording.source, index, &harvest->buffer);
    struct bytes extent = {chunk.records.next, cursor_left(&chunk.records)};
    for (struct record record; chunk_next_record(&chunk, &record);)
        if (record.type == PERF_RECORD_SAMPLE)
            gather_sample(session, harvest, &record);
    add_pending(session, harvest);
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
        kernel_kallsyms(&session->catalog.kernel); // slow, and cannot be split, so it goes first
}

void gather_samples(struct session *session)
{
    parallel_for(session->options->jobs, 1 + session->recording.source.chunks.count, do_task, session);
    gather_stackless_time(session, session->harvests);
}

void unite_sites(struct session *session)
{
    for (size_t i = 0; i < session->options->jobs; i++) {
        struct harvest *harvest = &session->harvests[i];
        const struct site_finder *finder = &harvest->walker.finder;
        harvest->session_sites = allocate(finder->sites.count, sizeof *harvest->session_sites);
        for (size_t site = 0; site < finder->sites.count; site++)
            harvest->session_sites[site] = finder->sites.items[site].kind == SITE_ROOT
                                               ? NONE
                                               : table_intern(&session->sites, &finder->sites.items[site]);
    }
}
