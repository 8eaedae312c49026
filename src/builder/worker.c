#include "formats/perf/load/session.h"

#include <stdio.h>

void prepare_harvest(struct session *session, struct harvest *harvest)
{
    if (harvest->stacks.nodes.count)
        return;
    walker_init(&harvest->walker, &session->recording, &session->module_map);
    harvest->walker.checks_leaves = session->options->diagnose;
    harvest->walker.ignores_joins = session->options->joining == JOIN_NONE;
    stack_tree_init(&harvest->stacks);
    enum { MOST_KNOWN_CALLERS = 1 << 17 };
    size_t count = 1;
    while (count < MIN(session->recording.sample_count / 8, MOST_KNOWN_CALLERS))
        count *= 2;
    harvest->known_callers = allocate(count, sizeof *harvest->known_callers);
    harvest->known_callers_mask = count - 1;
}

const char *name_of_comm(const struct tasks *tasks, uint32_t comm, uint32_t tid, struct short_text *spare)
{
    if (comm != NONE && tasks->comms.items[comm].name)
        return string_at(&tasks->strings, tasks->comms.items[comm].name);
    snprintf(spare->text, sizeof spare->text, ":%d", (int)tid);
    return tid == 0 ? "swapper" : spare->text;
}

static uint32_t find_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                            uint64_t moment)
{
    const struct tasks *tasks = &session->recording.tasks;
    struct raw_thread_key key = {sample->pid, sample->tid, tasks_comm_at(tasks, sample->tid, moment), NONE};
    key.process_comm = sample->pid == sample->tid ? key.comm : tasks_comm_at(tasks, sample->pid, moment);
    struct raw_thread *thread = table_entry(&harvest->threads, &key);
    if (thread->choice == THREAD_NEW) {
        struct short_text spare;
        const char *name = name_of_comm(tasks, key.comm, key.tid, &spare);
        thread->choice =
            selection_has_thread(&session->options->selection, key.pid, key.tid, name) ? THREAD_KEPT : THREAD_DROPPED;
    }
    return thread->choice == THREAD_KEPT ? (uint32_t)(thread - harvest->threads.items) : NONE;
}

uint32_t choose_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                       uint64_t moment)
{
    struct last_thread *last = &harvest->last_thread;
    size_t epoch = tasks_epoch_at(&session->recording.tasks, moment, last->epoch);
    if (!harvest->threads.count || last->epoch != epoch || last->pid != sample->pid || last->tid != sample->tid)
        *last = (struct last_thread){sample->pid, sample->tid, find_thread(session, harvest, sample, moment), epoch};
    return last->number;
}

FLATTENED uint32_t harvest_callers(struct harvest *harvest, uint32_t link)
{
    struct walker *walker = &harvest->walker;
    struct last_callers *last = &harvest->last_callers;
    const uint32_t *end = walker->locations.items + walker->locations.count;
    size_t count = walker->locations.count - 1, depth = 0;
    vector_reserve(&last->nodes, count + 1);
    uint32_t *nodes = last->nodes.items;
    if (last->root.kind == LOCATION_ROOT && last->root.address == link && last->root.source == walker->end) {
        depth = count_shared_tail(end, last->locations.items + last->locations.count, MIN(count, last->locations.count),
                                  sizeof *end);
    } else {
        last->root = (struct location){link, walker->end, LOCATION_ROOT};
        nodes[0] = stack_push(&harvest->stacks, EMPTY_STACK, table_intern(&walker->resolver.locations, &last->root));
    }
    for (; depth < count; depth++)
        nodes[depth + 1] = stack_push(&harvest->stacks, nodes[depth], *(end - 1 - depth));
    last->nodes.count = count + 1;
    last->locations.count = 0;
    vector_append(&last->locations, end - count, count);
    return nodes[count];
}

void harvest_flush(struct harvest *harvest)
{
    for_each (pending, &harvest->pending)
        table_prefetch(&harvest->samples, &pending->sample.key, PREFETCH_ITEM);
    for_each (pending, &harvest->pending) {
        uint32_t number = table_intern(&harvest->samples, &pending->sample.key);
        amount_add(&harvest->samples.items[number].amount, pending->sample.amount);
        if (pending->timed != NONE)
            harvest->timed_samples.items[pending->timed].stack = number;
    }
    harvest->pending.count = 0;
}

void harvest_add(struct harvest *harvest, struct raw_sample sample, const struct timed_sample *timed)
{
    table_prefetch(&harvest->samples, &sample.key, PREFETCH_SLOT);
    vector_push(&harvest->pending,
                (struct pending_sample){sample, timed ? (uint32_t)harvest->timed_samples.count : NONE});
    if (timed)
        vector_push(&harvest->timed_samples, *timed);
    if (harvest->pending.count == LOOKUP_BATCH_SIZE)
        harvest_flush(harvest);
}

static void adopt_locations(struct session *session, struct harvest *harvest)
{
    const struct location *locations = harvest->walker.resolver.locations.items;
    size_t count = harvest->walker.resolver.locations.count;
    harvest->session_locations = allocate(count, sizeof *harvest->session_locations);
    table_reserve(&session->locations, count);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKUP_BATCH_SIZE < count)
            table_prefetch(&session->locations, &locations[i + LOOKUP_BATCH_SIZE], PREFETCH_SLOT);
        harvest->session_locations[i] =
            locations[i].kind == LOCATION_ROOT ? NONE : table_intern(&session->locations, &locations[i]);
    }
}

void unite_locations(struct session *session)
{
    for (size_t i = 0; i < session->options->jobs; i++)
        adopt_locations(session, &session->harvests[i]);
}

void free_stacks(struct harvest *harvest)
{
    stack_tree_free(&harvest->stacks);
    table_free(&harvest->samples);
    vector_free(&harvest->timed_samples);
    vector_free(&harvest->pending);
    vector_free(&harvest->spans);
}

void harvest_free(struct harvest *harvest)
{
    free_stacks(harvest);
    walker_free(&harvest->walker);
    links_free(&harvest->links);
    table_free(&harvest->threads);
    vector_free(&harvest->buffer);
    free(harvest->known_callers);
    vector_free(&harvest->last_callers.locations);
    vector_free(&harvest->last_callers.nodes);
    vector_free(&harvest->shares);
    free(harvest->session_locations);
}
