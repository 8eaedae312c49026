#include "builder/worker.h"

#include "symbols/symbolizer.h"

struct queued_sample {
    struct stack_sample sample;
    uint32_t thread;
    size_t first_weight, weight_count;
    struct callchain_key key;
    struct cached_callers *cached; // the place for its callers, or NULL if it has no key
};

struct pending_sum {
    struct worker_sample sample;
    uint32_t timed; // the timed sample that is to refer to it, or NONE
};

// The callers of a callchain that has been walked before. Nothing checks the hash, so 96 bits of it are kept.
struct cached_callers {
    uint64_t hash;
    uint32_t more_hash, stack;
};

void worker_init(struct worker *worker, const struct builder_context *context)
{
    enum { LARGEST_CACHE = 1 << 17, MOST_RESERVED = 1 << 18 };
    size_t size = 1;
    while (size < MIN(context->expected_samples / 8, LARGEST_CACHE))
        size *= 2;
    *worker = (struct worker){.context = context,
                              .queue = allocate(WALK_BATCH_SIZE, sizeof *worker->queue),
                              .callchain_cache = allocate(size, sizeof *worker->callchain_cache),
                              .callchain_mask = size - 1};
    walker_init(&worker->walker, context->module_map,
                (struct walker_options){context->expected_samples, context->options->diagnose, false, context->links});
    stack_tree_init(&worker->stacks);
    // Unused room costs only address space, whereas each move to larger room touches fresh pages.
    size_t room = MIN(context->expected_samples / context->options->jobs, MOST_RESERVED);
    stack_tree_reserve(&worker->stacks, room, 0);
    table_reserve_items(&worker->samples, room);
}

uint32_t worker_thread_at(struct worker *worker, uint32_t pid, uint32_t tid, uint64_t moment)
{
    const struct tasks *tasks = worker->context->module_map->tasks;
    struct last_thread *last = &worker->last_thread;
    size_t epoch = tasks_epoch_at(tasks, moment, last->epoch), known = worker->threads.count;
    if (known && last->epoch == epoch && last->pid == pid && last->tid == tid)
        return last->number;
    struct thread_key key = thread_key_at(tasks, pid, tid, moment);
    uint32_t number = table_intern(&worker->threads, &key);
    if (number == known)
        worker->threads.items[number] = (struct worker_thread){key, thread_is_selected(worker->context, key), NONE};
    *last = (struct last_thread){pid, tid, worker->threads.items[number].is_selected ? number : NONE, epoch};
    return last->number;
}

uint32_t worker_named_thread(struct worker *worker, const struct thread *thread)
{
    struct thread_key key = {thread->pid, thread->tid, thread->name, thread->process_name};
    uint32_t number = table_intern(&worker->threads, &key);
    worker->threads.items[number] =
        (struct worker_thread){key, true, table_intern(&worker->context->profile->threads, thread)};
    return number;
}

static void add_pending_sums(struct worker *worker)
{
    for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
        for_each (pending, &worker->pending)
            table_prefetch(&worker->samples, &pending->sample.key, stage);
    for_each (pending, &worker->pending) {
        uint32_t number = table_intern(&worker->samples, &pending->sample.key);
        amount_add(&worker->samples.items[number].amount, pending->sample.amount);
        if (pending->timed != NONE)
            worker->timed_samples.items[pending->timed].stack = number;
    }
    worker->pending.count = 0;
}

static void add_sum(struct worker *worker, struct worker_sample sample, const struct timed_sample *timed)
{
    vector_push(&worker->pending, (struct pending_sum){sample, timed ? (uint32_t)worker->timed_samples.count : NONE});
    if (timed)
        vector_push(&worker->timed_samples, *timed);
    if (worker->pending.count == LOOKUP_BATCH_SIZE)
        add_pending_sums(worker);
}

void worker_add_stack(struct worker *worker, uint32_t stack, uint32_t thread, uint16_t event, struct amount amount,
                      const struct timed_sample *timed)
{
    struct stack_node node = stack_at(&worker->stacks, stack);
    add_sum(worker, (struct worker_sample){.key = {node.caller, node.frame, thread, event, false}, amount}, timed);
}

// Returns the node of a stack without its leaf.
FLATTENED static uint32_t intern_callers(struct worker *worker, const struct stack *stack)
{
    index_vector *last = &worker->last_callers;
    const uint32_t *end = stack->locations.items + stack->locations.count;
    size_t count = stack->locations.count - 1, depth = 0;
    vector_reserve(&worker->last_nodes, count + 1);
    uint32_t *nodes = worker->last_nodes.items;
    if (worker->last_root.kind == LOCATION_ROOT && worker->last_root.source == stack->end) {
        depth = count_shared_tail(end, last->items + last->count, MIN(count, last->count), sizeof *end);
    } else {
        worker->last_root = (struct location){NONE, stack->end, LOCATION_ROOT};
        nodes[0] =
            stack_push(&worker->stacks, EMPTY_STACK, resolver_intern(worker_resolver(worker), worker->last_root));
    }
    for (; depth < count; depth++)
        nodes[depth + 1] = stack_push(&worker->stacks, nodes[depth], *(end - 1 - depth));
    last->count = 0;
    vector_append(last, end - count, count);
    return nodes[count];
}

static struct worker_sample_key walk(struct worker *worker, const struct queued_sample *queued)
{
    const struct callchain_key *key = &queued->key;
    struct cached_callers *cached = queued->cached;
    if (cached && cached->stack != EMPTY_STACK && cached->hash == key->callers[0] &&
        cached->more_hash == (uint32_t)key->callers[1])
        return (struct worker_sample_key){cached->stack,
                                          resolver_lookup(worker_resolver(worker), &key->leaf.view, key->leaf.address),
                                          .thread = queued->thread};
    const struct stack *stack = walker_walk(&worker->walker, &queued->sample);
    uint32_t callers = intern_callers(worker, stack);
    if (cached)
        *cached = (struct cached_callers){key->callers[0], (uint32_t)key->callers[1], callers};
    return (struct worker_sample_key){callers, stack->locations.items[0], queued->thread, 0, stack->misses_caller};
}

static void walk_queue(struct worker *worker)
{
    const struct location_query *leaves[WALK_BATCH_SIZE];
    size_t leaf_count = 0, count = worker->queued_count;
    if (!count)
        return;
    for (size_t i = 0; i < count; i++) {
        if (worker->queue[i].cached) {
            prefetch(worker->queue[i].cached);
            leaves[leaf_count++] = &worker->queue[i].key.leaf;
        }
    }
    if (leaf_count)
        resolver_prepare(worker_resolver(worker), leaves, leaf_count);
    for (const struct queued_sample *queued = worker->queue; queued < worker->queue + count; queued++) {
        if (queued + 1 < worker->queue + count && queued[1].sample.has_copy)
            walker_prefetch(&worker->walker, &queued[1].sample);
        struct worker_sample_key key = walk(worker, queued);
        for (size_t i = 0; i < queued->weight_count; i++) {
            struct sample_weight weight = worker->queued_weights.items[queued->first_weight + i];
            struct timed_sample timed = {weight.time, weight.weight, .cpu = queued->sample.cpu, weight.event};
            key.event = weight.event;
            add_sum(worker, (struct worker_sample){.key = key, {weight.is_shown ? weight.weight : 0, weight.is_shown}},
                    worker->context->keeps_times ? &timed : NULL);
        }
    }
    worker->queued_count = worker->queued_weights.count = 0;
}

struct stack_sample *worker_next_sample(struct worker *worker)
{
    return &worker->queue[worker->queued_count].sample;
}

static inline void find_cached_callers(struct worker *worker, struct queued_sample *queued)
{
    queued->cached = NULL;
    if (walker_callchain_key(&worker->walker, &queued->sample, &queued->key))
        queued->cached = &worker->callchain_cache[queued->key.callers[1] >> 32 & worker->callchain_mask];
}

void worker_add_witness(struct worker *worker, const struct stack_sample *sample, uint64_t tag)
{
    struct queued_sample queued = {.sample = *sample};
    find_cached_callers(worker, &queued);
    struct worker_sample_key key = walk(worker, &queued);
    vector_push(&worker->witnesses,
                (struct witness){tag, stack_push(&worker->stacks, key.callers, key.leaf), .cpu = sample->cpu});
}

void worker_add_sample(struct worker *worker, const struct sample_weight *weights, size_t count)
{
    struct queued_sample *queued = &worker->queue[worker->queued_count];
    const struct stack_sample *sample = &queued->sample;
    queued->first_weight = worker->queued_weights.count;
    for (size_t i = 0; i < count; i++) {
        struct sample_weight entry = weights[i];
        entry.time = entry.time ? entry.time : sample->time;
        if ((!entry.is_stretch || cut_to_range(worker->context->times, &entry.time, &entry.weight)) &&
            time_is_selected(worker->context, sample->tid, entry.time, sample->cpu))
            vector_push(&worker->queued_weights, entry);
    }
    queued->weight_count = worker->queued_weights.count - queued->first_weight;
    if (!queued->weight_count ||
        (queued->thread = worker_thread_at(worker, sample->pid, sample->tid, sample->moment)) == NONE) {
        worker->queued_weights.count = queued->first_weight;
        return;
    }
    find_cached_callers(worker, queued);
    if (++worker->queued_count == WALK_BATCH_SIZE)
        walk_queue(worker);
}

void worker_flush(struct worker *worker)
{
    walk_queue(worker);
    add_pending_sums(worker);
}

void worker_prepare_names(struct worker *worker)
{
    const struct builder_context *context = worker->context;
    const struct resolver *resolver = worker_resolver(worker);
    while ((context->options->inlined || context->options->lines) && !context->names_only_functions &&
           worker->prepared_locations < resolver->locations.count) {
        const struct location *location = &resolver->locations.items[worker->prepared_locations++];
        if (location->kind == LOCATION_BINARY &&
            symbolizer_inflate_early(context->module_map->binaries.items[location->source]))
            return;
    }
}

void worker_free_samples(struct worker *worker)
{
    stack_tree_free(&worker->stacks);
    table_free(&worker->samples);
    vector_free(&worker->timed_samples);
    vector_free(&worker->pending);
    vector_free(&worker->spans);
}

void worker_free(struct worker *worker)
{
    worker_free_samples(worker);
    walker_free(&worker->walker);
    table_free(&worker->threads);
    vector_free(&worker->witnesses);
    free(worker->queue);
    free(worker->callchain_cache);
    vector_free(&worker->queued_weights);
    vector_free(&worker->last_callers);
    vector_free(&worker->last_nodes);
}
