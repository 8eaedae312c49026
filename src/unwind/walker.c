#include "unwind/walk.h"

enum { MAX_JOINED_FRAMES = 1 << 18 };

void walker_init(struct walker *walker, const struct recording *recording, struct module_map *module_map)
{
    *walker = (struct walker){.recording = recording};
    resolver_init(&walker->resolver, module_map, module_map->search->while_recording ? 0 : recording->sample_count);
}

void walker_free(struct walker *walker)
{
    resolver_free(&walker->resolver);
    vector_free(&walker->locations);
    vector_free(&walker->unwound);
    vector_free(&walker->addresses);
    vector_free(&walker->previous.entries);
    vector_free(&walker->previous.locations);
}

// The callchain starts with the sampled address too, but a precise event knows it better.
static void walk_kernel_chain(struct walk *walk)
{
    const struct perf_sample *sample = walk->sample;
    bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL, first = true;
    if (in_kernel && sample->ip)
        push(walk, walk->kernel, sample->ip);
    struct cursor chain = sample->callchain;
    uint64_t context =
        sample->mode == PERF_RECORD_MISC_USER ? (uint64_t)PERF_CONTEXT_USER : (uint64_t)PERF_CONTEXT_KERNEL;
    while (cursor_left(&chain)) {
        struct cursor here = chain;
        uint64_t entry = read_u64(&chain);
        if (entry == CONTEXT_USER_DEFERRED) {
            walk->user_chain = recording_deferred_chain(walk->walker->recording, sample->tid, read_u64(&chain));
            walk->walker->end = STACK_BROKEN_CHAIN;
            return;
        }
        if (is_marker(entry)) {
            context = entry;
        } else if (context == (uint64_t)PERF_CONTEXT_USER) {
            walk->user_chain = here;
            return;
        } else {
            if (context == (uint64_t)PERF_CONTEXT_KERNEL && in_kernel && !(first && sample->ip))
                push(walk, walk->kernel, entry - !first);
            first = false;
            walk->chain_length++;
        }
    }
}

// Takes the first address off the user chain. 0 if the sample has no user part.
static uint64_t take_user_leaf(struct walk *walk)
{
    uint64_t leaf;
    do
        leaf = read_u64(&walk->user_chain);
    while (is_marker(leaf));
    walk->chain_length += leaf != 0;
    return walk->sample->mode != PERF_RECORD_MISC_KERNEL && walk->sample->ip ? walk->sample->ip : leaf;
}

// A function that has no frame record hides its caller, unless perf has saved the link register.
static void check_leaf(struct walk *walk, uint32_t location, uint64_t leaf)
{
    const struct architecture *architecture = walk->architecture;
    if (!architecture)
        return;
    bool has_link = architecture->link_register != NO_REGISTER &&
                    walk->event->user_registers == UINT64_C(1) << architecture->link_register;
    if (!(has_link || walk->walker->checks_leaves) ||
        rule_has_frame_record(architecture, location_rule(&walk->walker->resolver, architecture, location, leaf).rule))
        return;
    struct cursor registers = walk->sample->registers;
    uint64_t link = has_link ? read_u64(&registers) & architecture->address_mask : 0;
    if (link)
        push(walk, walk->user, link - 1);
    walk->walker->misses_caller = !link;
}

// Consecutive samples mostly share their outer frames.
static size_t count_shared(const struct known_chain *known, uint32_t view, struct cursor chain)
{
    if (known->view != view)
        return 0;
    size_t most = MIN(cursor_left(&chain) / sizeof(uint64_t), known->entries.count);
    return most ? count_shared_tail(chain.end, vector_last(&known->entries) + 1, most, sizeof(uint64_t)) : 0;
}

static void remember_chain(struct known_chain *known, uint32_t view, struct cursor chain, const uint32_t *locations,
                           size_t count)
{
    known->view = view;
    known->entries.count = known->locations.count = 0;
    if (count * sizeof(uint64_t) != cursor_left(&chain)) // it has markers
        return;
    vector_append(&known->entries, chain.next, count);
    vector_append(&known->locations, locations, count);
}

static void walk_return_addresses(struct walk *walk)
{
    struct walker *walker = walk->walker;
    struct known_chain *previous = &walker->previous;
    struct cursor chain = walk->user_chain;
    size_t count = cursor_left(&chain) / sizeof(uint64_t), shared = count_shared(previous, walk->user->number, chain);
    size_t first = walker->locations.count;
    uint64_t mask = walk->architecture ? walk->architecture->address_mask : UINT64_MAX;
    vector_reserve(&walker->locations, count);
    uint32_t *locations = walker->locations.items + first;
    chain.end -= shared * sizeof(uint64_t);
    for (struct cursor ahead = chain; cursor_left(&ahead);)
        prefetch(resolver_bucket(&walker->resolver, (read_u64(&ahead) & mask) - 1));
    while (cursor_left(&chain)) {
        uint64_t address = read_u64(&chain);
        if (!is_marker(address))
            *locations++ = resolver_lookup(&walker->resolver, walk->user, (address & mask) - 1);
    }
    walker->locations.count = (size_t)(locations - walker->locations.items);
    if (shared)
        vector_append(&walker->locations, &previous->locations.items[previous->locations.count - shared], shared);
    remember_chain(previous, walk->user->number, walk->user_chain, walker->locations.items + first,
                   walker->locations.count - first);
    walk->chain_length += count;
    for (size_t i = 0; walker->keeps_addresses && i < count; i++) {
        uint64_t address = read_u64(&walk->user_chain);
        if (!is_marker(address))
            vector_push(&walker->addresses, (address & mask) - 1);
    }
}

static void walk_frame_pointers(struct walk *walk, uint64_t leaf)
{
    check_leaf(walk, push(walk, walk->user, leaf), leaf);
    walk_return_addresses(walk);
    walk->walker->end = STACK_BROKEN_CHAIN;
}

// Each record is a call that has not returned, and `from` is the call instruction itself.
static void walk_branch_records(struct walk *walk, uint64_t leaf)
{
    struct cursor branches = walk->sample->branches;
    size_t count = cursor_left(&branches) / BRANCH_SIZE, depth = walk->walker->recording->header.lbr_depth;
    push(walk, walk->user, leaf);
    while (cursor_left(&branches)) {
        uint64_t from = read_u64(&branches);
        cursor_skip(&branches, BRANCH_SIZE - sizeof from);
        if ((int64_t)from > 0)
            push(walk, walk->user, from);
    }
    bool full = depth ? count >= depth : count == 16 || count == 32;
    walk->walker->end = full ? STACK_TOO_DEEP : STACK_BROKEN_CHAIN;
    walk->chain_length = 0;
}

// The frames beyond a cut, if the recorder found them in other samples.
static bool walk_joins(struct walk *walk, uint32_t number)
{
    const struct perf_header *header = &walk->walker->recording->header;
    uint32_t entry = table_find(&header->joins, &number);
    if (entry == NONE || walk->walker->ignores_joins)
        return false;
    for (size_t left = MAX_JOINED_FRAMES;
         left && (entry = table_find(&header->joins, &header->joins.items[entry].caller)) != NONE; left--)
        push(walk, walk->user, header->joins.items[entry].address - 1);
    return true;
}

static void walk_unwound_chain(struct walk *walk, uint64_t leaf)
{
    struct cursor last = walk->user_chain;
    cursor_skip(&last, cursor_left(&last) - sizeof(uint64_t));
    uint64_t mark = read_u64(&last);
    walk->user_chain.end -= is_cut_mark(mark) ? sizeof mark : 0;
    push(walk, walk->user, leaf);
    walk_return_addresses(walk);
    enum cut_reason reason = cut_mark_reason(mark);
    walk->walker->end = !is_cut_mark(mark)                 ? STACK_COMPLETE
                        : walk_joins(walk, (uint32_t)mark) ? STACK_JOINED
                        : reason == CUT_COPY_ENDED         ? STACK_COPY_ENDED
                        : reason == CUT_COPY_STOPPED       ? STACK_COPY_STOPPED
                                                           : STACK_BROKEN_UNWIND;
}

static void walk_user_part(struct walk *walk)
{
    const struct perf_sample *sample = walk->sample;
    const struct perf_event *event = walk->event;
    uint64_t leaf = take_user_leaf(walk);
    struct unwind_state state;
    if (event->sample_type & PERF_SAMPLE_STACK_USER && walk->architecture && cursor_left(&sample->registers) &&
        unwind_begin(&state, walk->architecture, event->user_registers, sample->registers, sample->stack)) {
        state.beyond_copy = walk->walker->beyond_copy;
        walk_stack_copy(walk, &state);
    } else if (leaf && event->max_stack == UNWOUND_MAX_STACK) {
        walk_unwound_chain(walk, leaf);
    } else if (leaf && event->sample_type & PERF_SAMPLE_BRANCH_STACK &&
               event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
        walk_branch_records(walk, leaf);
    } else if (leaf && event->sample_type & PERF_SAMPLE_CALLCHAIN &&
               !perf_event_has(event, ATTRIBUTE_EXCLUDE_CALLCHAIN_USER)) {
        walk_frame_pointers(walk, leaf);
    } else if (leaf) {
        push(walk, walk->user, leaf);
        walk->walker->end = event->sample_type & PERF_SAMPLE_STACK_USER ? STACK_BROKEN_UNWIND : STACK_ABSENT;
    }
}

void walk_sample(struct walker *walker, const struct perf_sample *sample, uint64_t moment)
{
    const struct perf_header *header = &walker->recording->header;
    const struct scene *scene = set_scene(walker, sample, moment);
    struct walk walk = {
        .walker = walker,
        .sample = sample,
        .event = &header->events.items[sample->event],
        .architecture = scene->architecture,
        .user = &scene->user,
        .kernel = &scene->kernel,
        .user_chain = cursor_over((struct bytes){0}, header->swap),
    };
    walker->locations.count = walker->unwound.count = walker->addresses.count = walker->kernel_depth = 0;
    walker->misses_caller = false;
    // A thread without a user part is the kernel's own, or is past its exit.
    walker->end = walk.event->sample_type & PERF_SAMPLE_CALLCHAIN ? STACK_COMPLETE : STACK_ABSENT;
    bool in_guest = sample->mode > PERF_RECORD_MISC_USER;
    if (!in_guest) {
        walk_kernel_chain(&walk);
        walker->kernel_depth = walker->locations.count;
        walk_user_part(&walk);
    }
    if (walk.chain_length >= (walk.event->max_stack ? walk.event->max_stack : DEFAULT_MAX_STACK))
        walker->end = STACK_TOO_DEEP;
    if (walker->locations.count == 0) {
        struct location nowhere = {.kind = in_guest ? LOCATION_GUEST : LOCATION_UNMAPPED};
        vector_push(&walker->locations, table_intern(&walker->resolver.locations, &nowhere));
        walker->end = walker->end == STACK_ABSENT ? STACK_ABSENT : STACK_UNVERIFIED;
    }
}
