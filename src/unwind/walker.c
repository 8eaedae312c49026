#include "unwind/walker.h"

#include "base/hash.h"
#include "unwind/copy.h"

enum { MAX_JOINED_FRAMES = 1 << 18, LEAST_PREFETCHED = 256, MOST_PREFETCHED = 8192 };

void walker_init(struct walker *walker, struct module_map *module_map, struct walker_options options)
{
    *walker = (struct walker){
        .options = options, .rules.resolver = &walker->resolver, .stack.keeps_addresses = options.keeps_addresses};
    resolver_init(&walker->resolver, module_map, options.expected_samples);
}

void walker_free(struct walker *walker)
{
    resolver_free(&walker->resolver);
    rule_cache_free(&walker->rules);
    vector_free(&walker->stack.locations);
    vector_free(&walker->stack.unwound);
    vector_free(&walker->stack.foreign);
    vector_free(&walker->stack.addresses);
    vector_free(&walker->previous.entries);
    vector_free(&walker->previous.locations);
}

static void update_context(struct walker *walker, const struct stack_sample *sample)
{
    const struct module_map *map = walker->resolver.module_map;
    struct sample_context *context = &walker->context;
    size_t epoch = tasks_epoch_at(map->tasks, sample->moment, context->epoch);
    if (context->lasts_for_epoch && context->epoch == epoch && context->pid == sample->pid)
        return;
    struct address_space user = address_space_at(map, sample->pid, sample->moment);
    struct address_space kernel = {.pid = KERNEL_PID,
                                   .version = tasks_space_at(map->tasks, KERNEL_PID, sample->moment)};
    *context = (struct sample_context){.pid = sample->pid, .epoch = epoch, .lasts_for_epoch = !has_timed_code(&user)};
    context->user = resolver_view(&walker->resolver, user);
    context->kernel = resolver_view(&walker->resolver, kernel);
}

static uint32_t add_frame(struct walker *walker, const struct space_view *view, uint64_t address)
{
    uint32_t location = resolver_lookup(&walker->resolver, view, address);
    stack_add_frame(&walker->stack, location, address);
    return location;
}

static void walk_kernel_part(struct walker *walker, const struct stack_sample *sample)
{
    add_frame(walker, &walker->context.kernel, sample->kernel_leaf);
    for (struct cursor callers = sample->kernel_callers; cursor_left(&callers);)
        add_frame(walker, &walker->context.kernel, read_u64(&callers) - 1);
}

// A function that has no frame record hides its caller, unless the link register was saved.
static void check_leaf(struct walker *walker, const struct stack_sample *sample, uint32_t location)
{
    const struct architecture *architecture = sample->architecture;
    bool has_link = architecture->link_register != NO_REGISTER &&
                    sample->register_mask == UINT64_C(1) << architecture->link_register;
    if (!(has_link || walker->options.checks_leaves) ||
        rule_has_frame_record(architecture,
                              rule_cache_get(&walker->rules, architecture, location, sample->user_leaf).rule))
        return;
    struct cursor registers = sample->registers;
    uint64_t link = has_link ? read_u64(&registers) & architecture->address_mask : 0;
    if (link)
        add_frame(walker, &walker->context.user, link - 1);
    walker->stack.misses_caller = !link;
}

// Consecutive samples mostly share their outer frames, which then need no lookup.
static size_t count_shared(const struct known_chain *known, uint32_t view, struct cursor chain)
{
    size_t most = known->view == view ? MIN(cursor_left(&chain) / sizeof(uint64_t), known->entries.count) : 0;
    return most ? count_shared_tail(chain.end, vector_last(&known->entries) + 1, most, sizeof(uint64_t)) : 0;
}

static void remember_chain(struct known_chain *known, uint32_t view, struct cursor chain, const uint32_t *locations,
                           size_t count)
{
    known->view = view;
    known->entries.count = known->locations.count = 0;
    if (count * sizeof(uint64_t) != cursor_left(&chain)) // The chain has markers, so the two lists would not line up.
        return;
    vector_append(&known->entries, chain.next, count);
    vector_append(&known->locations, locations, count);
}

static void walk_return_addresses(struct walker *walker, const struct stack_sample *sample)
{
    const struct space_view *view = &walker->context.user;
    struct stack *stack = &walker->stack;
    struct known_chain *previous = &walker->previous;
    struct cursor chain = sample->user_callers;
    size_t first = stack->locations.count, shared = count_shared(previous, view->number, chain);
    uint64_t mask = sample->architecture ? sample->architecture->address_mask : UINT64_MAX;
    vector_reserve(&stack->locations, cursor_left(&chain) / sizeof(uint64_t));
    uint32_t *locations = stack->locations.items + first;
    chain.end -= shared * sizeof(uint64_t);
    for (struct cursor ahead = chain; cursor_left(&ahead);)
        prefetch(resolver_bucket(&walker->resolver, (read_u64(&ahead) & mask) - 1));
    while (cursor_left(&chain)) {
        uint64_t address = read_u64(&chain);
        if (address < FIRST_CHAIN_MARKER)
            *locations++ = resolver_lookup(&walker->resolver, view, (address & mask) - 1);
    }
    stack->locations.count = (size_t)(locations - stack->locations.items);
    if (shared)
        vector_append(&stack->locations, &previous->locations.items[previous->locations.count - shared], shared);
    remember_chain(previous, view->number, sample->user_callers, stack->locations.items + first,
                   stack->locations.count - first);
    for (chain = sample->user_callers; stack->keeps_addresses && cursor_left(&chain);) {
        uint64_t address = read_u64(&chain);
        if (address < FIRST_CHAIN_MARKER)
            vector_push(&stack->addresses, (address & mask) - 1);
    }
}

static void walk_branch_records(struct walker *walker, struct cursor records)
{
    while (cursor_left(&records)) {
        uint64_t call = read_u64(&records);
        cursor_skip(&records, BRANCH_RECORD_SIZE - sizeof call);
        if ((int64_t)call > 0)
            add_frame(walker, &walker->context.user, call);
    }
}

static void walk_recorded_callers(struct walker *walker, const struct stack_sample *sample)
{
    uint32_t leaf = add_frame(walker, &walker->context.user, sample->user_leaf);
    if (sample->caller_source == CALLERS_FRAME_POINTERS && sample->architecture)
        check_leaf(walker, sample, leaf);
    if (sample->caller_source == CALLERS_BRANCH_RECORDS)
        walk_branch_records(walker, sample->user_callers);
    else if (sample->caller_source != CALLERS_NONE)
        walk_return_addresses(walker, sample);
}

// Completes a truncated stack from the entry `number` on, if there is one.
static void join(struct walker *walker, const join_table *joins, uint32_t number)
{
    uint32_t entry = table_find(joins, &number);
    if (entry == NONE)
        return;
    walker->stack.end = STACK_JOINED;
    // A damaged table may have a ring.
    for (size_t left = MAX_JOINED_FRAMES; left && (entry = table_find(joins, &joins->items[entry].caller)) != NONE;
         left--)
        add_frame(walker, &walker->context.user, joins->items[entry].address - 1);
}

const struct stack *walker_walk(struct walker *walker, const struct stack_sample *sample)
{
    struct stack *stack = &walker->stack;
    const struct links *links = walker->options.links;
    stack->locations.count = stack->unwound.count = stack->addresses.count = 0;
    stack->misses_caller = stack->is_rewound = false;
    stack->end = sample->end;
    if (sample->kernel_leaf || sample->user_leaf || sample->has_copy)
        update_context(walker, sample);
    if (sample->kernel_leaf)
        walk_kernel_part(walker, sample);
    stack->kernel_depth = stack->locations.count;
    if (!unwind_copy(stack, sample, &walker->rules, &walker->context.user) && sample->user_leaf)
        walk_recorded_callers(walker, sample);
    if (sample->joins)
        join(walker, sample->joins, sample->join);
    else if (links && stack_outgrew_copy(stack))
        join(walker, &links->joins,
             links_find(links, stack, tasks_comm_at(walker->resolver.module_map->tasks, sample->tid, sample->moment)));
    if (stack->locations.count == 0) {
        vector_push(&stack->locations,
                    resolver_intern(&walker->resolver, (struct location){.kind = sample->placeholder}));
        stack->end = stack->end == STACK_ABSENT ? STACK_ABSENT : STACK_UNVERIFIED;
    }
    return stack;
}

// Each frame is a cache miss that depends on the one before. A copy is mostly unwound about as far as the last was.
void walker_prefetch(const struct walker *walker, const struct stack_sample *sample)
{
    const unwound_vector *last = &walker->stack.unwound;
    uint64_t used = last->count ? vector_last(last)->stack_pointer - last->items[0].stack_pointer : 0;
    size_t size = MIN(used, MOST_PREFETCHED) + LEAST_PREFETCHED;
    prefetch_bytes((struct bytes){sample->copy.next, MIN(size, cursor_left(&sample->copy))});
}

static XXH128_hash_t hash_chain(struct cursor chain)
{
    return cursor_left(&chain) ? XXH3_128bits(chain.next, cursor_left(&chain)) : (XXH128_hash_t){0};
}

bool walker_callchain_key(struct walker *walker, const struct stack_sample *sample, struct callchain_key *key)
{
    if (sample->has_copy || sample->register_mask || sample->caller_source == CALLERS_BRANCH_RECORDS ||
        walker->options.checks_leaves || !(sample->kernel_leaf || sample->user_leaf))
        return false;
    update_context(walker, sample);
    const struct sample_context *context = &walker->context;
    key->leaf = sample->kernel_leaf ? (struct location_query){context->kernel, sample->kernel_leaf}
                                    : (struct location_query){context->user, sample->user_leaf};
    XXH128_hash_t kernel = hash_chain(sample->kernel_callers), user = hash_chain(sample->user_callers);
    const uint64_t parts[] = {kernel.low64,
                              kernel.high64,
                              user.low64,
                              user.high64,
                              sample->kernel_leaf ? sample->user_leaf : 0,
                              (uint64_t)context->kernel.number << 32 | context->user.number,
                              (uint64_t)(sample->joins ? sample->join : NONE) << 32 | sample->end};
    XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
    key->callers[0] = hash.low64;
    key->callers[1] = hash.high64;
    return true;
}
