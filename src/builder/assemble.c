#include "formats/perf/load/session.h"

#include "unwind/entry.h"

// What a worker's stack has become.
struct translation {
    uint32_t stack; // EMPTY_STACK until a real frame has been seen
    uint32_t end;   // enum stack_end
};

struct assembler {
    struct session *session;
    struct links links;
    struct entry_judge judge;
    index_vector callers;
    uint32_t truncated;       // the frame
    uint32_t **harvest_links; // by harvest, from links_merge()
    struct turns stacks_turn, samples_turn;
};

static inline uint32_t push_location(struct session *session, uint32_t stack, uint32_t location)
{
    const struct location_frames *frames = &session->location_frames[location];
    for (uint32_t i = 0; i < frames->count; i++)
        stack = stack_push(&session->profile->stacks, stack, session->frames.items[frames->first + i]);
    return stack;
}

static enum entry_verdict verdict_on(struct assembler *assembler, uint32_t number)
{
    struct session *session = assembler->session;
    const struct location *location = &session->locations.items[number];
    struct location_frames *frames = &session->location_frames[number];
    if (location->kind != LOCATION_BINARY)
        return location->kind == LOCATION_UNPLACED ? MAYBE_ENTRY : NOT_ENTRY;
    struct binary *binary = session->module_map.binaries.items[location->source];
    if (!frames->judged && binary->identity.kind == BINARY_USER)
        frames->verdict = (uint8_t)judge_entry(&assembler->judge, binary, location->address, frames->function);
    frames->judged = true;
    return frames->verdict;
}

// `location` is the outermost frame that lies in code.
static struct translation begin_stack(struct assembler *assembler, enum stack_end end, uint32_t location)
{
    struct session *session = assembler->session;
    enum entry_verdict verdict = is_cut_short(end) ? verdict_on(assembler, location) : NOT_ENTRY;
    if (verdict >= THREAD_ENTRY)
        end = STACK_COMPLETE;
    else if (verdict == MAYBE_ENTRY && end == STACK_BROKEN_CHAIN)
        end = STACK_UNVERIFIED;
    uint32_t root =
        is_cut_short(end) ? stack_push(&session->profile->stacks, EMPTY_STACK, assembler->truncated) : EMPTY_STACK;
    return (struct translation){push_location(session, root, location), end};
}

static struct translation translate_root(struct assembler *assembler, const struct location *root,
                                         const uint32_t *links)
{
    if (root->address == NONE || !links_callers(&assembler->links, links[root->address], &assembler->callers))
        return (struct translation){EMPTY_STACK, root->source};
    struct translation joined = {EMPTY_STACK, STACK_JOINED};
    for (size_t i = assembler->callers.count; i-- > 0;)
        joined.stack = push_location(assembler->session, joined.stack, assembler->callers.items[i]);
    return joined;
}

// One harvest on its way into the profile.
struct transfer {
    struct assembler *assembler;
    struct harvest *harvest;
    // By the harvest's own numbers.
    struct own_location {
        uint32_t number;    // the session's
        uint32_t outermost; // frame
        bool is_plain;      // it has no other frames, and cannot begin a stack
    } * locations;
    struct translation *stacks;
    uint32_t *threads;
};

// What becomes of a stack when one of the harvest's sites is put on top of it.
static inline struct translation extend(const struct transfer *transfer, struct stack_node node)
{
    struct session *session = transfer->assembler->session;
    struct translation callers = transfer->stacks[node.caller];
    struct own_location location = transfer->locations[node.frame];
    if (callers.stack != EMPTY_STACK && location.is_plain)
        return (struct translation){stack_push(&session->profile->stacks, callers.stack, location.outermost),
                                    callers.end};
    // A broken chain runs on into data. What it found there is no frame.
    if (callers.stack == EMPTY_STACK && session->locations.items[location.number].kind == LOCATION_UNMAPPED)
        return (struct translation){EMPTY_STACK, callers.end == STACK_COMPLETE ? STACK_BROKEN_UNWIND : callers.end};
    if (callers.stack == EMPTY_STACK ||
        (is_cut_short(callers.end) && session->location_frames[location.number].is_start_routine))
        return begin_stack(transfer->assembler, callers.end, location.number);
    return (struct translation){push_location(session, callers.stack, location.number), callers.end};
}

// A leaf is kept even if it is unmapped.
static struct translation add_leaf(const struct transfer *transfer, struct stack_node node)
{
    struct translation whole = extend(transfer, node);
    return whole.stack != EMPTY_STACK
               ? whole
               : begin_stack(transfer->assembler, whole.end, transfer->locations[node.frame].number);
}

static void prefetch_nodes(const struct transfer *transfer, const struct stack_node *nodes, size_t count)
{
    struct stack_node translated[LOOKUP_BATCH_SIZE];
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        translated[known] =
            (struct stack_node){transfer->stacks[nodes[i].caller].stack, transfer->locations[nodes[i].frame].outermost};
        known += translated[known].caller != EMPTY_STACK;
    }
    for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
        for (size_t i = 0; i < known; i++)
            stack_prefetch(&transfer->assembler->session->profile->stacks, translated[i], stage);
}

static void translate_locations(struct transfer *transfer)
{
    const struct harvest *harvest = transfer->harvest;
    transfer->locations = allocate(harvest->walker.resolver.locations.count, sizeof *transfer->locations);
    for (size_t i = 0; i < harvest->walker.resolver.locations.count; i++) {
        uint32_t number = harvest->session_locations[i];
        if (number == NONE)
            continue;
        const struct session *session = transfer->assembler->session;
        const struct location_frames *frames = &session->location_frames[number];
        transfer->locations[i] = (struct own_location){number, session->frames.items[frames->first],
                                                       frames->count == 1 && !frames->is_start_routine};
    }
}

static void translate_stacks(struct transfer *transfer, const uint32_t *links)
{
    const struct harvest *harvest = transfer->harvest;
    const struct stack_node *nodes = harvest->stacks.nodes.items;
    size_t count = harvest->stacks.nodes.count;
    for (size_t i = 1; i < count; i++) {
        if (i % LOOKUP_BATCH_SIZE == 0)
            prefetch_nodes(transfer, nodes + i, MIN(count - i, LOOKUP_BATCH_SIZE));
        transfer->stacks[i] =
            nodes[i].caller == EMPTY_STACK
                ? translate_root(transfer->assembler, &harvest->walker.resolver.locations.items[nodes[i].frame], links)
                : extend(transfer, nodes[i]);
    }
}

uint32_t adopt_thread(struct session *session, struct raw_thread_key key)
{
    const struct tasks *tasks = &session->recording.tasks;
    struct short_text spare;
    struct thread thread = {key.pid, key.tid,
                            profile_string(session->profile, name_of_comm(tasks, key.comm, key.tid, &spare)), 0};
    thread.process_name =
        key.process_comm == NONE
            ? thread.name
            : profile_string(session->profile, name_of_comm(tasks, key.process_comm, key.pid, &spare));
    return table_intern(&session->profile->threads, &thread);
}

// Gives each sample's key in the profile, to free().
static struct sample_key *translate_samples(const struct transfer *transfer)
{
    const struct raw_sample *samples = transfer->harvest->samples.items;
    size_t count = transfer->harvest->samples.count;
    struct sample_key *keys = allocate(count, sizeof *keys);
    for (size_t start = 0; start < count; start += LOOKUP_BATCH_SIZE) {
        struct stack_node leaves[LOOKUP_BATCH_SIZE];
        size_t size = MIN(count - start, LOOKUP_BATCH_SIZE);
        for (size_t i = 0; i < size; i++)
            leaves[i] = (struct stack_node){samples[start + i].key.callers, samples[start + i].key.leaf};
        prefetch_nodes(transfer, leaves, size);
        for (size_t i = 0; i < size; i++) {
            const struct raw_sample_key *raw = &samples[start + i].key;
            struct translation whole = add_leaf(transfer, leaves[i]);
            keys[start + i] = (struct sample_key){whole.stack, transfer->threads[raw->thread], raw->event,
                                                  (uint8_t)whole.end, raw->misses_caller && !is_cut_short(whole.end)};
        }
    }
    return keys;
}

static void add_threads(const struct transfer *transfer)
{
    uint32_t *adopted = transfer->threads;
    for_each (thread, &transfer->harvest->threads)
        *adopted++ = thread->choice == THREAD_KEPT ? adopt_thread(transfer->assembler->session, thread->key) : NONE;
}

static void add_spans(const struct transfer *transfer)
{
    for_each (span, &transfer->harvest->spans) {
        span->stack = add_leaf(transfer, stack_at(&transfer->harvest->stacks, span->stack)).stack;
        span->thread = transfer->threads[span->thread];
        vector_push(&transfer->assembler->session->profile->timeline.spans, *span);
    }
}

static void add_samples(struct profile *profile, const struct harvest *harvest, const struct sample_key *keys)
{
    if (!profile->samples.count)
        table_reserve(&profile->samples, 2 * harvest->samples.count);
    for (size_t start = 0, end; start < harvest->samples.count; start = end) {
        end = MIN(start + LOOKUP_BATCH_SIZE, harvest->samples.count);
        for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
            for (size_t i = start; i < end; i++)
                table_prefetch(&profile->samples, &keys[i], stage);
        for (size_t i = start; i < end; i++) {
            struct amount amount = harvest->samples.items[i].amount;
            if (amount.weight || amount.count)
                profile_add_sample(profile, (struct sample){keys[i], amount});
        }
    }
    for_each (sample, &harvest->timed_samples) {
        const struct sample_key *key = &keys[sample->stack];
        sample->stack = key->stack;
        sample->end = key->end;
        sample->thread = key->thread;
        vector_push(&profile->timeline.samples, *sample);
    }
}

// One harvest's samples go into the profile while the next one's stacks do.
static void add_harvest(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct assembler *assembler = context;
    struct harvest *harvest = &assembler->session->harvests[index];
    struct transfer transfer = {
        .assembler = assembler,
        .harvest = harvest,
        .stacks = allocate(harvest->stacks.nodes.count, sizeof *transfer.stacks),
        .threads = allocate(harvest->threads.count, sizeof *transfer.threads),
    };
    translate_locations(&transfer);
    turn_begin(&assembler->stacks_turn, index);
    add_threads(&transfer);
    translate_stacks(&transfer, assembler->harvest_links[index]);
    struct sample_key *keys = translate_samples(&transfer);
    add_spans(&transfer);
    turn_end(&assembler->stacks_turn);
    turn_begin(&assembler->samples_turn, index);
    add_samples(assembler->session->profile, harvest, keys);
    turn_end(&assembler->samples_turn);
    free(keys);
    free(transfer.locations);
    free(transfer.stacks);
    free(transfer.threads);
    free_stacks(harvest);
}

// Room for all the harvests' nodes costs only address space. The index is touched, so it is sized for the largest one.
static void make_room(struct session *session)
{
    size_t nodes = 0, most_samples = 0;
    for (size_t i = 0; i < session->options->jobs; i++) {
        const struct harvest *harvest = &session->harvests[i];
        nodes += harvest->stacks.nodes.count + harvest->samples.count;
        most_samples = MAX(most_samples, harvest->samples.count);
    }
    stack_tree_reserve(&session->profile->stacks, nodes, most_samples);
}

void assemble_profile(struct session *session)
{
    struct assembler assembler = {.session = session, .truncated = profile_marker(session->profile, TRUNCATED_NAME)};
    size_t jobs = session->options->jobs;
    uint32_t **links = assembler.harvest_links = allocate(jobs, sizeof *links);
    bool joins = false;
    for (size_t i = 0; i < jobs; i++)
        joins |= session->harvests[i].has_joinable_stacks;
    for (size_t i = 0; i < jobs && joins; i++)
        links[i] = links_merge(&assembler.links, &session->harvests[i].links, session->harvests[i].session_locations);
    links_settle(&assembler.links);
    make_room(session);
    parallel_for((unsigned)MIN(jobs, 2), jobs, add_harvest, &assembler);
    for (size_t i = 0; i < jobs; i++)
        free(links[i]);
    free(links);
    links_free(&assembler.links);
    arena_free(&assembler.judge.rules);
    vector_free(&assembler.callers);
}
