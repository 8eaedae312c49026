#include "import/perf/session.h"

#include <stdio.h>

void prepare_harvest(struct session *session, struct harvest *harvest)
{
    if (harvest->stacks.nodes.count)
        return;
    walker_init(&harvest->walker, &session->recording, &session->catalog);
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

const char *name_of_life(const struct tasks *tasks, uint32_t life, uint32_t tid, struct short_text *spare)
{
    if (life != NONE && tasks->lives.items[life].name)
        return string_at(&tasks->strings, tasks->lives.items[life].name);
    snprintf(spare->text, sizeof spare->text, ":%d", (int)tid);
    return tid == 0 ? "swapper" : spare->text;
}

static uint32_t find_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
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
    const uint32_t *end = walker->sites.items + walker->sites.count;
    size_t count = walker->sites.count - 1, depth = 0;
    vector_reserve(&last->nodes, count + 1);
    uint32_t *nodes = last->nodes.items;
    if (last->root.kind == SITE_ROOT && last->root.address == link && last->root.source == walker->end) {
        depth =
            count_shared_tail(end, last->sites.items + last->sites.count, MIN(count, last->sites.count), sizeof *end);
    } else {
        last->root = (struct site){link, walker->end, SITE_ROOT};
        nodes[0] = stack_push(&harvest->stacks, EMPTY_STACK, table_intern(&walker->finder.sites, &last->root));
    }
    for (; depth < count; depth++)
        nodes[depth + 1] = stack_push(&harvest->stacks, nodes[depth], *(end - 1 - depth));
    last->nodes.count = count + 1;
    last->sites.count = 0;
    vector_append(&last->sites, end - count, count);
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

static void adopt_sites(struct session *session, struct harvest *harvest)
{
    const struct site *sites = harvest->walker.finder.sites.items;
    size_t count = harvest->walker.finder.sites.count;
    harvest->session_sites = allocate(count, sizeof *harvest->session_sites);
    table_reserve(&session->sites, count);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKUP_BATCH_SIZE < count)
            table_prefetch(&session->sites, &sites[i + LOOKUP_BATCH_SIZE], PREFETCH_SLOT);
        harvest->session_sites[i] = sites[i].kind == SITE_ROOT ? NONE : table_intern(&session->sites, &sites[i]);
    }
}

void unite_sites(struct session *session)
{
    for (size_t i = 0; i < session->options->jobs; i++)
        adopt_sites(session, &session->harvests[i]);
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
    vector_free(&harvest->last_callers.sites);
    vector_free(&harvest->last_callers.nodes);
    vector_free(&harvest->shares);
    free(harvest->session_sites);
}
