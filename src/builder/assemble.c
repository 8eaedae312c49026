#include "builder/assemble.h"

#include "unwind/entry.h"

// What a worker's stack has become in the profile.
struct translation {
    uint32_t stack;      // EMPTY_STACK until a real frame has been seen
    uint16_t end;        // enum stack_end
    bool folds;          // The stack has a runtime frame, into which plumbing is folded.
    bool is_undescribed; // The top frame is a folded function, and the debug info there may be another's.
};

// What a worker's location has become.
struct own_location {
    uint32_t number;    // the frame builder's, or NONE for a root
    uint32_t outermost; // frame
    bool is_plain;      // It has no other frames, and has no bearing on how a stack ends.
};

// One worker on its way into the profile. The arrays go by the worker's own numbers.
struct transfer {
    struct assembler *assembler;
    struct worker *worker;
    struct own_location *locations;
    struct translation *stacks;
    struct sample_key *keys;
};

// A run of one worker's samples.
struct slice {
    struct transfer *transfer;
    size_t start, end;
};

struct assembler {
    struct profile *profile;
    const struct frame_builder *frames;
    VECTOR(struct slice) slices;
    struct entry_detector detector;
    uint8_t *entry_kinds; // by location: an enum entry_verdict plus one, or 0 until it is needed
    uint32_t truncated;   // the frame
    struct ordered_section stacks_turn, samples_turn;
};

// Drops the plumbing that leads up to a stack's first runtime frame. Its root stays.
static uint32_t drop_plumbing(const struct assembler *assembler, uint32_t stack)
{
    for (struct stack_node node; (node = stack_at(&assembler->profile->stacks, stack)).caller != EMPTY_STACK &&
                                 frame_builder_is_plumbing(assembler->frames, node.frame);)
        stack = node.caller;
    return stack;
}

// `caller` is NONE if no call site tells which of the folded functions ran.
static struct translation push_folded(const struct assembler *assembler, struct translation callers, uint32_t location,
                                      uint32_t caller)
{
    const struct location_frames *range = &assembler->frames->by_location[location];
    struct stack_tree *stacks = &assembler->profile->stacks;
    uint32_t called = frame_builder_called_frame(assembler->frames, location, caller, &callers.is_undescribed);
    callers.stack = stack_push(stacks, callers.stack, called);
    for (uint32_t i = 1; i < range->count && !callers.is_undescribed; i++)
        callers.stack = stack_push(stacks, callers.stack, assembler->frames->frames.items[range->first + i]);
    return callers;
}

// Another tool's profile may have its own mark of truncation.
static inline struct translation push_frames(const struct assembler *assembler, struct translation callers,
                                             uint32_t location)
{
    const struct location_frames *range = &assembler->frames->by_location[location];
    if (range->is_folded && !callers.folds)
        return push_folded(assembler, callers, location, NONE);
    callers.is_undescribed = false;
    if (!callers.folds && assembler->frames->interpreters.count &&
        assembler->frames->locations.items[location].kind == LOCATION_RUNTIME)
        callers = (struct translation){drop_plumbing(assembler, callers.stack), callers.end, .folds = true};
    for (uint32_t i = range->first; i < range->first + range->count; i++) {
        uint32_t frame = assembler->frames->frames.items[i];
        if (callers.folds && frame_builder_is_plumbing(assembler->frames, frame))
            continue;
        callers.stack = stack_push(&assembler->profile->stacks, callers.stack, frame);
        callers.end = frame == assembler->truncated ? STACK_BROKEN_UNWIND : callers.end;
    }
    return callers;
}

static enum entry_kind entry_kind_of(struct assembler *assembler, uint32_t number)
{
    const struct frame_builder *frames = assembler->frames;
    const struct location *location = &frames->locations.items[number];
    if (location->kind != LOCATION_BINARY)
        return location->kind == LOCATION_UNPLACED ? MAYBE_ENTRY : NOT_ENTRY;
    struct binary *binary = frames->modules->context->module_map->binaries.items[location->source];
    if (binary->identity.kind != BINARY_USER)
        return NOT_ENTRY;
    if (!assembler->entry_kinds[number])
        assembler->entry_kinds[number] = (uint8_t)(1 + entry_detect(&assembler->detector, binary, location->address,
                                                                    frames->by_location[number].function));
    return assembler->entry_kinds[number] - 1u;
}

// `location` is the outermost frame that lies in code.
static struct translation begin_stack(struct assembler *assembler, enum stack_end end, uint32_t location)
{
    enum entry_kind kind = is_cut_short(end) ? entry_kind_of(assembler, location) : NOT_ENTRY;
    if (kind >= THREAD_ENTRY)
        end = STACK_COMPLETE;
    else if (kind == MAYBE_ENTRY && end == STACK_BROKEN_CHAIN)
        end = STACK_UNVERIFIED;
    uint32_t root =
        is_cut_short(end) ? stack_push(&assembler->profile->stacks, EMPTY_STACK, assembler->truncated) : EMPTY_STACK;
    return push_frames(assembler, (struct translation){root, (uint16_t)end, .folds = false}, location);
}

// Returns what becomes of a stack when one of the worker's locations is put on top of it.
static inline struct translation extend(const struct transfer *transfer, struct stack_node node)
{
    struct assembler *assembler = transfer->assembler;
    struct translation callers = transfer->stacks[node.caller];
    struct own_location location = transfer->locations[node.frame];
    if (callers.stack != EMPTY_STACK && location.is_plain)
        return (struct translation){stack_push(&assembler->profile->stacks, callers.stack, location.outermost),
                                    callers.end, .folds = callers.folds};
    if (location.number == NONE)
        return (struct translation){EMPTY_STACK,
                                    (uint16_t)worker_resolver(transfer->worker)->locations.items[node.frame].source,
                                    .folds = false};
    // A broken chain runs on into data. What it found there is no frame.
    if (callers.stack == EMPTY_STACK && assembler->frames->locations.items[location.number].kind == LOCATION_UNMAPPED)
        return (struct translation){EMPTY_STACK, callers.end == STACK_COMPLETE ? STACK_BROKEN_UNWIND : callers.end,
                                    .folds = false};
    if (callers.stack == EMPTY_STACK ||
        (is_cut_short(callers.end) && assembler->frames->by_location[location.number].is_start_routine))
        return begin_stack(assembler, callers.end, location.number);
    if (assembler->frames->by_location[location.number].is_folded && !callers.folds && !callers.is_undescribed)
        return push_folded(assembler, callers, location.number,
                           transfer->locations[stack_at(&transfer->worker->stacks, node.caller).frame].number);
    return push_frames(assembler, callers, location.number);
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
            stack_prefetch(&transfer->assembler->profile->stacks, translated[i], stage);
}

static void translate_locations(struct transfer *transfer)
{
    const struct frame_builder *frames = transfer->assembler->frames;
    for (size_t i = 0; i < worker_resolver(transfer->worker)->locations.count; i++) {
        struct own_location *own = &transfer->locations[i];
        const struct location_frames *range = own->number == NONE ? NULL : &frames->by_location[own->number];
        if (!range || !range->count)
            continue;
        own->outermost = frames->frames.items[range->first];
        own->is_plain =
            range->count == 1 && !range->is_folded && !range->is_start_routine &&
            own->outermost != transfer->assembler->truncated &&
            !(frames->interpreters.count && (frames->locations.items[own->number].kind == LOCATION_RUNTIME ||
                                             frame_builder_is_plumbing(frames, own->outermost)));
    }
}

static void translate_stacks(struct transfer *transfer)
{
    const struct stack_node *nodes = transfer->worker->stacks.nodes.items;
    size_t count = transfer->worker->stacks.nodes.count;
    transfer->stacks[EMPTY_STACK].end = STACK_UNVERIFIED;
    for (size_t i = 1; i < count; i++) {
        if (i % LOOKUP_BATCH_SIZE == 0)
            prefetch_nodes(transfer, nodes + i, MIN(count - i, LOOKUP_BATCH_SIZE));
        transfer->stacks[i] = extend(transfer, nodes[i]);
    }
}

static void translate_samples(const struct slice *slice)
{
    const struct transfer *transfer = slice->transfer;
    const struct worker_sample *samples = transfer->worker->samples.items;
    for (size_t start = slice->start; start < slice->end; start += LOOKUP_BATCH_SIZE) {
        struct stack_node leaves[LOOKUP_BATCH_SIZE];
        size_t size = MIN(slice->end - start, LOOKUP_BATCH_SIZE);
        for (size_t i = 0; i < size; i++)
            leaves[i] = (struct stack_node){samples[start + i].key.callers, samples[start + i].key.leaf};
        prefetch_nodes(transfer, leaves, size);
        for (size_t i = 0; i < size; i++) {
            const struct worker_sample_key *raw = &samples[start + i].key;
            struct translation whole = add_leaf(transfer, leaves[i]);
            transfer->keys[start + i] =
                (struct sample_key){whole.stack, transfer->worker->threads.items[raw->thread].in_profile, raw->event,
                                    (uint8_t)whole.end, raw->misses_caller && !is_cut_short(whole.end)};
        }
    }
}

static void add_spans(const struct transfer *transfer)
{
    for_each (span, &transfer->worker->spans) {
        span->stack = add_leaf(transfer, stack_at(&transfer->worker->stacks, span->stack)).stack;
        span->thread = transfer->worker->threads.items[span->thread].in_profile;
        vector_push(&transfer->assembler->profile->timeline.spans, *span);
    }
}

static void translate_witnesses(const struct transfer *transfer)
{
    for_each (witness, &transfer->worker->witnesses) {
        struct translation whole = add_leaf(transfer, stack_at(&transfer->worker->stacks, witness->stack));
        witness->stack = whole.stack;
        witness->end = (uint8_t)whole.end;
    }
}

static void add_samples(const struct slice *slice)
{
    struct profile *profile = slice->transfer->assembler->profile;
    const struct worker *worker = slice->transfer->worker;
    const struct sample_key *keys = slice->transfer->keys;
    if (!profile->samples.count)
        table_reserve(&profile->samples, 2 * worker->samples.count);
    for (size_t start = slice->start, end; start < slice->end; start = end) {
        end = MIN(start + LOOKUP_BATCH_SIZE, slice->end);
        for (enum prefetch_stage stage = PREFETCH_SLOT; stage <= PREFETCH_ITEM; stage++)
            for (size_t i = start; i < end; i++)
                table_prefetch(&profile->samples, &keys[i], stage);
        for (size_t i = start; i < end; i++) {
            struct amount amount = worker->samples.items[i].amount;
            if (amount.weight || amount.count)
                profile_add_sample(profile, (struct sample){keys[i], amount});
        }
    }
}

static void begin_transfer(struct transfer *transfer)
{
    struct worker *worker = transfer->worker;
    transfer->stacks = allocate(worker->stacks.nodes.count + 1, sizeof *transfer->stacks);
    transfer->keys = reallocate(NULL, worker->samples.count, sizeof *transfer->keys);
    for_each (thread, &worker->threads)
        if (thread->is_selected && thread->in_profile == NONE)
            thread->in_profile = thread_intern(worker->context, thread->key);
    translate_stacks(transfer);
    add_spans(transfer);
    translate_witnesses(transfer);
}

static void end_transfer(const struct transfer *transfer)
{
    for_each (sample, &transfer->worker->timed_samples) {
        const struct sample_key *key = &transfer->keys[sample->stack];
        sample->stack = key->stack;
        sample->end = key->end;
        sample->thread = key->thread;
        vector_push(&transfer->assembler->profile->timeline.samples, *sample);
    }
    free(transfer->locations);
    free(transfer->stacks);
    free(transfer->keys);
    worker_free_samples(transfer->worker);
}

// One slice's samples go into the profile while the next one's stacks do.
static void add_slice(void *context, size_t index, unsigned job)
{
    (void)job;
    struct assembler *assembler = context;
    const struct slice *slice = &assembler->slices.items[index];
    if (!slice->start)
        translate_locations(slice->transfer);
    ordered_section_begin(&assembler->stacks_turn, index);
    if (!slice->start)
        begin_transfer(slice->transfer);
    translate_samples(slice);
    ordered_section_end(&assembler->stacks_turn);
    ordered_section_begin(&assembler->samples_turn, index);
    add_samples(slice);
    if (slice->end == slice->transfer->worker->samples.count)
        end_transfer(slice->transfer);
    ordered_section_end(&assembler->samples_turn);
}

// A worker without samples gets an empty slice.
static void cut_into_slices(struct transfer *transfer)
{
    enum { SLICE_SIZE = 1 << 13 };
    size_t count = transfer->worker->samples.count;
    for (size_t start = 0; !start || start < count; start += SLICE_SIZE)
        vector_push(&transfer->assembler->slices, (struct slice){transfer, start, MIN(start + SLICE_SIZE, count)});
}

// Gives the frame builder a worker's locations. Returns their numbers there, to free().
static struct own_location *merge_locations(struct frame_builder *frames, struct worker *worker)
{
    const struct location *locations = worker_resolver(worker)->locations.items;
    size_t count = worker_resolver(worker)->locations.count;
    struct own_location *own = allocate(count, sizeof *own);
    table_reserve(&frames->locations, count);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKUP_BATCH_SIZE < count)
            table_prefetch(&frames->locations, &locations[i + LOOKUP_BATCH_SIZE], PREFETCH_SLOT);
        own[i].number = locations[i].kind == LOCATION_ROOT ? NONE : table_intern(&frames->locations, &locations[i]);
    }
    return own;
}

void assemble_profile(struct frame_builder *frames, struct worker *workers, size_t count)
{
    struct profile *profile = frames->modules->context->profile;
    AUTO_FREE struct transfer *transfers = allocate(count, sizeof *transfers);
    struct assembler assembler = {.profile = profile, .frames = frames};
    size_t nodes = 0, most_samples = 0;
    for (size_t i = 0; i < count; i++) {
        transfers[i] = (struct transfer){&assembler, &workers[i], .locations = merge_locations(frames, &workers[i])};
        cut_into_slices(&transfers[i]);
        nodes += workers[i].stacks.nodes.count + workers[i].samples.count;
        most_samples = MAX(most_samples, workers[i].samples.count);
    }
    frame_builder_run(frames);
    assembler.truncated = profile_marker(profile, TRUNCATED_NAME);
    assembler.entry_kinds = allocate(frames->locations.count, sizeof *assembler.entry_kinds);
    // Room for all the nodes costs only address space. The index is touched, so it is sized for the largest worker.
    stack_tree_reserve(&profile->stacks, nodes, most_samples);
    parallel_for((unsigned)MIN(count, 2), assembler.slices.count, add_slice, &assembler);
    vector_free(&assembler.slices);
    free(assembler.entry_kinds);
    arena_free(&assembler.detector.rules);
}
