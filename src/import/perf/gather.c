#include "import/perf/session.h"

#include <stdio.h>

const char *name_of_life(const struct tasks *tasks, uint32_t life, uint32_t tid, struct short_text *spare)
{
    if (life != NONE && tasks->lives.items[life].name)
        return string_at(&tasks->strings, tasks->lives.items[life].name);
    snprintf(spare->text, sizeof spare->text, ":%d", (int)tid);
    return tid == 0 ? "swapper" : spare->text;
}

// NONE if the thread is not wanted.
static uint32_t choose_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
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
static uint32_t intern_stack(struct harvest *harvest, uint32_t link)
{
    struct walker *walker = &harvest->walker;
    struct site root = {link, walker->end, SITE_ROOT};
    vector_push(&walker->sites, table_intern(&walker->finder.sites, &root));
    size_t count = walker->sites.count, depth = 0;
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

// The events that a sample counts for: its own, or for PERF_SAMPLE_READ those of its group that have grown.
static size_t steps_of(const struct recording *recording, const struct record *record,
                       const struct counter_step **steps)
{
    const struct counter_step *all = recording->counter_steps.items;
    size_t first = count_below(all, recording->counter_steps.count, sizeof *all, record->position);
    *steps = all ? all + first : NULL;
    return count_up_to(all, recording->counter_steps.count, sizeof *all, record->position) - first;
}

static void gather_sample(const struct session *session, struct harvest *harvest, const struct record *record)
{
    const struct recording *recording = &session->recording;
    struct perf_sample sample;
    if (!perf_sample_read(&recording->header, record, SAMPLE_WHOLE, &sample)) {
        harvest->unreadable_count++;
        return;
    }
    const struct counter_step own = {.growth = sample.period, .event = sample.event}, *steps = &own;
    bool has_counters = recording->header.events.items[sample.event].sample_type & PERF_SAMPLE_READ;
    size_t step_count = has_counters ? steps_of(recording, record, &steps) : session->events[sample.event] != NONE;
    uint64_t moment = recording_moment(recording, record, &sample);
    uint32_t thread = step_count ? choose_thread(session, harvest, &sample, moment) : NONE;
    bool selected = sample.time >= session->times.first && sample.time <= session->times.last &&
                    ranges_hold(&session->options->selection.cpus, sample.cpu);
    // A sample outside the selection still bears witness for joining, so that a filter changes no stack.
    if (thread == NONE || (!selected && !cursor_left(&sample.stack)))
        return;
    struct walker *walker = &harvest->walker;
    walk_sample(walker, &sample, moment);
    uint32_t life = harvest->threads.items[thread].key.life;
    uint32_t link = life == NONE ? NONE : links_observe(&harvest->links, walker, life);
    harvest->has_joinable_stacks |= link != NONE;
    if (!selected)
        return;
    struct sample_key key = {
        .stack = intern_stack(harvest, link), .thread = thread, .misses_caller = walker->misses_caller};
    for (size_t i = 0; i < step_count; i++) {
        if (session->events[steps[i].event] == NONE)
            continue;
        key.event = (uint16_t)session->events[steps[i].event];
        amount_add(&table_entry(&harvest->samples, &key)->amount,
                   (struct amount){session->counts_samples ? 1 : steps[i].growth, 1});
    }
}

static void gather_chunk(struct session *session, size_t index, struct harvest *harvest)
{
    if (!harvest->stacks.nodes.count) {
        walker_init(&harvest->walker, &session->recording, &session->catalog);
        harvest->walker.checks_leaves = session->options->diagnose;
        stack_tree_init(&harvest->stacks);
    }
    struct chunk chunk = record_source_take(&session->recording.source, index, &harvest->buffer);
    struct bytes extent = {chunk.records.next, cursor_left(&chunk.records)};
    for (struct record record; chunk_next_record(&chunk, &record);)
        if (record.type == PERF_RECORD_SAMPLE)
            gather_sample(session, harvest, &record);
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
