#include "builder/translator.h"

struct translated_stack {
    uint32_t stack;      // EMPTY_STACK until a real frame has been seen
    uint16_t end;        // enum stack_end
    bool folds;          // The stack has a runtime frame, into which plumbing is folded.
    bool is_undescribed; // The top frame is a folded function, and the debug info there may be another's.
};

struct translated_location {
    uint32_t number;    // the frame builder's, or NONE for a root
    uint32_t outermost; // frame
    bool is_plain;      // It has no other frames, and has no bearing on how a stack ends.
};

struct translator {
    struct translation_context *context;
    const struct frame_builder *frames;
    const struct translated_worker *own;
    struct tree_writer writer;
    struct entry_detector detector;
    char apart[CACHE_LINE_SIZE]; // from the next thread's translator
};

void translation_begin(struct translation_context *context, const struct frame_builder *frames, unsigned jobs)
{
    struct profile *profile = frames->modules->context->profile;
    *context = (struct translation_context){
        .frames = frames,
        .truncated = profile_marker(profile, TRUNCATED_NAME),
        .entry_kinds = allocate(frames->locations.count, sizeof *context->entry_kinds),
        .frames_lock = PTHREAD_MUTEX_INITIALIZER,
        .translators = allocate(jobs, sizeof *context->translators),
        .jobs = jobs,
    };
    context->frame_count = frames->interpreters.count ? profile->frames.count : 0;
    context->plumbing = allocate(context->frame_count, sizeof *context->plumbing);
    shared_tree_begin(&context->stacks, &profile->stacks, jobs);
    for (unsigned job = 0; job < jobs; job++)
        context->translators[job] = (struct translator){context, frames, .writer.shared = &context->stacks};
}

void translation_end(struct translation_context *context)
{
    shared_tree_end(&context->stacks);
    for (unsigned job = 0; job < context->jobs; job++)
        arena_free(&context->translators[job].detector.rules);
    free(context->translators);
    free(context->entry_kinds);
    free(context->plumbing);
}

void translated_worker_add_locations(struct translated_worker *own, struct frame_builder *frames)
{
    const struct location *locations = worker_resolver(own->worker)->locations.items;
    size_t count = worker_resolver(own->worker)->locations.count;
    own->locations = allocate(count, sizeof *own->locations);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKUP_BATCH_SIZE < count)
            table_prefetch(&frames->locations, &locations[i + LOOKUP_BATCH_SIZE], PREFETCH_SLOT);
        own->locations[i].number =
            locations[i].kind == LOCATION_ROOT ? NONE : table_intern(&frames->locations, &locations[i]);
    }
}

void translated_worker_free(struct translated_worker *own)
{
    free(own->locations);
    free(own->stacks);
}

static bool is_plumbing(const struct translator *translator, uint32_t frame)
{
    struct translation_context *context = translator->context;
    atomic_uchar uncached = 0, *known = frame < context->frame_count ? &context->plumbing[frame] : &uncached;
    if (!*known) {
        pthread_mutex_lock(&context->frames_lock);
        *known = 1 + frame_builder_is_plumbing(translator->frames, frame);
        pthread_mutex_unlock(&context->frames_lock);
    }
    return *known - 1;
}

// Drops the plumbing that leads up to a stack's first runtime frame. Its root stays.
static uint32_t drop_plumbing(const struct translator *translator, uint32_t stack)
{
    for (struct stack_node node; (node = tree_writer_at(&translator->writer, stack)).caller != EMPTY_STACK &&
                                 is_plumbing(translator, node.frame);)
        stack = node.caller;
    return stack;
}

// `caller` is NONE if no call site tells which of the folded functions ran.
static struct translated_stack push_folded(struct translator *translator, struct translated_stack callers,
                                           uint32_t location, uint32_t caller)
{
    const struct frame_builder *frames = translator->frames;
    const struct location_frames *range = &frames->by_location[location];
    pthread_mutex_lock(&translator->context->frames_lock);
    uint32_t called = frame_builder_called_frame(frames, location, caller, &callers.is_undescribed);
    pthread_mutex_unlock(&translator->context->frames_lock);
    callers.stack = tree_writer_push(&translator->writer, callers.stack, called);
    for (uint32_t i = 1; i < range->count && !callers.is_undescribed; i++)
        callers.stack = tree_writer_push(&translator->writer, callers.stack, frames->frames.items[range->first + i]);
    return callers;
}

// Another tool's profile may have its own mark of truncation.
static inline struct translated_stack push_frames(struct translator *translator, struct translated_stack callers,
                                                  uint32_t location)
{
    const struct frame_builder *frames = translator->frames;
    const struct location_frames *range = &frames->by_location[location];
    if (range->is_folded && !callers.folds)
        return push_folded(translator, callers, location, NONE);
    callers.is_undescribed = false;
    if (!callers.folds && frames->interpreters.count && frames->locations.items[location].kind == LOCATION_RUNTIME)
        callers = (struct translated_stack){drop_plumbing(translator, callers.stack), callers.end, .folds = true};
    for (uint32_t i = range->first; i < range->first + range->count; i++) {
        uint32_t frame = frames->frames.items[i];
        if (callers.folds && is_plumbing(translator, frame))
            continue;
        callers.stack = tree_writer_push(&translator->writer, callers.stack, frame);
        callers.end = frame == translator->context->truncated ? STACK_BROKEN_UNWIND : callers.end;
    }
    return callers;
}

static enum entry_kind entry_kind_of(struct translator *translator, uint32_t number)
{
    const struct frame_builder *frames = translator->frames;
    const struct location *location = &frames->locations.items[number];
    if (location->kind != LOCATION_BINARY)
        return location->kind == LOCATION_UNPLACED ? MAYBE_ENTRY : NOT_ENTRY;
    struct binary *binary = frames->modules->context->module_map->binaries.items[location->source];
    if (binary->identity.kind != BINARY_USER)
        return NOT_ENTRY;
    atomic_uchar *known = &translator->context->entry_kinds[number];
    if (!*known)
        *known = (uint8_t)(1 + entry_detect(&translator->detector, binary, location->address,
                                            frames->by_location[number].function));
    return *known - 1u;
}

// `location` is the outermost frame that lies in code.
static struct translated_stack begin_stack(struct translator *translator, enum stack_end end, uint32_t location)
{
    enum entry_kind kind = is_cut_short(end) ? entry_kind_of(translator, location) : NOT_ENTRY;
    if (kind >= THREAD_ENTRY)
        end = STACK_COMPLETE;
    else if (kind == MAYBE_ENTRY && end == STACK_BROKEN_CHAIN)
        end = STACK_UNVERIFIED;
    uint32_t root = is_cut_short(end)
                        ? tree_writer_push(&translator->writer, EMPTY_STACK, translator->context->truncated)
                        : EMPTY_STACK;
    return push_frames(translator, (struct translated_stack){root, (uint16_t)end, .folds = false}, location);
}

// Returns what becomes of a stack when one of the worker's locations is put on top of it.
static inline struct translated_stack extend(struct translator *translator, struct stack_node node)
{
    const struct frame_builder *frames = translator->frames;
    const struct translated_worker *own = translator->own;
    struct translated_stack callers = own->stacks[node.caller];
    struct translated_location location = own->locations[node.frame];
    if (callers.stack != EMPTY_STACK && location.is_plain)
        return (struct translated_stack){tree_writer_push(&translator->writer, callers.stack, location.outermost),
                                         callers.end, .folds = callers.folds};
    if (location.number == NONE)
        return (struct translated_stack){
            EMPTY_STACK, (uint16_t)worker_resolver(own->worker)->locations.items[node.frame].source, .folds = false};
    // A broken chain runs on into data. What it found there is no frame.
    if (callers.stack == EMPTY_STACK && frames->locations.items[location.number].kind == LOCATION_UNMAPPED)
        return (struct translated_stack){EMPTY_STACK, callers.end == STACK_COMPLETE ? STACK_BROKEN_UNWIND : callers.end,
                                         .folds = false};
    if (callers.stack == EMPTY_STACK ||
        (is_cut_short(callers.end) && frames->by_location[location.number].is_start_routine))
        return begin_stack(translator, callers.end, location.number);
    if (frames->by_location[location.number].is_folded && !callers.folds && !callers.is_undescribed)
        return push_folded(translator, callers, location.number,
                           own->locations[stack_at(&own->worker->stacks, node.caller).frame].number);
    return push_frames(translator, callers, location.number);
}

// A leaf is kept even if it is unmapped.
static struct translated_stack add_leaf(struct translator *translator, struct stack_node node)
{
    struct translated_stack whole = extend(translator, node);
    return whole.stack != EMPTY_STACK
               ? whole
               : begin_stack(translator, whole.end, translator->own->locations[node.frame].number);
}

// Only the worker's stacks below `translated` are known yet.
static void prefetch_nodes(const struct translator *translator, const struct stack_node *nodes, size_t count,
                           size_t translated)
{
    const struct translated_worker *own = translator->own;
    struct stack_node known[LOOKUP_BATCH_SIZE];
    size_t known_count = 0;
    for (size_t i = 0; i < count; i++) {
        known[known_count] = (struct stack_node){own->stacks[MIN(nodes[i].caller, translated - 1)].stack,
                                                 own->locations[nodes[i].frame].outermost};
        known_count += nodes[i].caller < translated;
    }
    tree_writer_prefetch(&translator->writer, known, known_count);
}

static void translate_locations(const struct translator *translator)
{
    const struct frame_builder *frames = translator->frames;
    for (size_t i = 0; i < worker_resolver(translator->own->worker)->locations.count; i++) {
        struct translated_location *own = &translator->own->locations[i];
        const struct location_frames *range = own->number == NONE ? NULL : &frames->by_location[own->number];
        if (!range || !range->count)
            continue;
        own->outermost = frames->frames.items[range->first];
        own->is_plain =
            range->count == 1 && !range->is_folded && !range->is_start_routine &&
            own->outermost != translator->context->truncated &&
            !(frames->interpreters.count && (frames->locations.items[own->number].kind == LOCATION_RUNTIME ||
                                             is_plumbing(translator, own->outermost)));
    }
}

static struct translator *enter(struct translation_context *context, unsigned job, const struct translated_worker *own)
{
    struct translator *translator = &context->translators[job];
    translator->own = own;
    tree_writer_enter(&translator->writer);
    return translator;
}

void translate_tree(struct translation_context *context, unsigned job, struct translated_worker *own)
{
    struct worker *worker = own->worker;
    const struct stack_node *nodes = worker->stacks.nodes.items;
    size_t count = worker->stacks.nodes.count;
    own->stacks = allocate_large((count + 1) * sizeof *own->stacks);
    own->stacks[EMPTY_STACK] = (struct translated_stack){EMPTY_STACK, STACK_UNVERIFIED, .folds = false};
    struct translator *translator = enter(context, job, own);
    translate_locations(translator);
    for (size_t i = 1; i < count; i++) {
        if (i % LOOKUP_BATCH_SIZE == 0)
            prefetch_nodes(translator, nodes + i, MIN(count - i, LOOKUP_BATCH_SIZE), i);
        own->stacks[i] = extend(translator, nodes[i]);
    }
    for_each (span, &worker->spans)
        span->stack = add_leaf(translator, nodes[span->stack]).stack;
    for_each (witness, &worker->witnesses) {
        struct translated_stack whole = add_leaf(translator, nodes[witness->stack]);
        witness->stack = whole.stack;
        witness->end = (uint8_t)whole.end;
    }
    tree_writer_leave(&translator->writer);
}

void translate_samples(struct translation_context *context, unsigned job, const struct translated_worker *own,
                       struct worker_sample *samples, size_t count)
{
    struct translator *translator = enter(context, job, own);
    for (size_t start = 0; start < count; start += LOOKUP_BATCH_SIZE) {
        struct stack_node leaves[LOOKUP_BATCH_SIZE];
        size_t size = MIN(count - start, LOOKUP_BATCH_SIZE);
        for (size_t i = 0; i < size; i++)
            leaves[i] = (struct stack_node){samples[start + i].key.callers, samples[start + i].key.leaf};
        prefetch_nodes(translator, leaves, size, own->worker->stacks.nodes.count);
        for (size_t i = 0; i < size; i++) {
            struct worker_sample_key key = samples[start + i].key;
            struct translated_stack whole = add_leaf(translator, leaves[i]);
            samples[start + i].in_profile =
                (struct sample_key){whole.stack, own->worker->threads.items[key.thread].in_profile, key.event,
                                    (uint8_t)whole.end, key.misses_caller && !is_cut_short(whole.end)};
        }
    }
    tree_writer_leave(&translator->writer);
}
