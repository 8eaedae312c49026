#include "pt/sampler.h"

// What passes between two steps.
struct interval {
    uint64_t start, time;
    uint64_t first, instructions;
};

static uint64_t share(uint64_t whole, uint64_t part, uint64_t parts)
{
    return (uint64_t)((unsigned __int128)whole * part / MAX(parts, 1));
}

uint32_t sampler_location(struct pt_sampler *sampler, uint64_t address)
{
    struct resolver *resolver = sampler->stacks->result->resolver;
    struct space_view view = resolver_view(resolver, sampler->cache.space);
    uint32_t location = is_kernel_address(address) ? NONE : resolver_lookup(resolver, &view, address);
    if (location != NONE && resolver->locations.items[location].kind != LOCATION_UNMAPPED)
        return location;
    view = resolver_view(resolver, space_holding(sampler->stacks->code, sampler->cache.space, address));
    return resolver_lookup(resolver, &view, address);
}

// Returns the node of the innermost call's call site, and creates the nodes of its callers as needed.
static uint32_t node_of_callers(struct pt_sampler *sampler, struct traced_thread *thread)
{
    struct open_call *last = vector_last(&thread->calls), *call = last;
    while (call->node == NONE)
        call--;
    for (call++; call <= last; call++) {
        // An interrupted instruction has not run yet, so its address is no return address.
        uint64_t address = call->return_address - !(call->flags & (CALL_FAR | CALL_UNTRACED_CALLER));
        uint32_t location = call->return_address ? sampler_location(sampler, address)
                                                 : thread_stacks_location(sampler->stacks, call[-1].place.function);
        call->node = call->flags & CALL_INNER ? call[-1].node : thread_stack_node(thread, call[-1].node, location);
    }
    return last->node;
}

static uint64_t address_of_instruction(struct pt_sampler *sampler, struct path_cursor *cursor, uint64_t number)
{
    const struct instruction_run *run = &cursor->path->runs.items[cursor->run];
    for (; number - cursor->run_start >= run->instructions; run++, cursor->run++)
        cursor->run_start += run->instructions;
    struct block_cache *cache = &sampler->cache;
    if (cache->is_64_bit != run->is_64_bit)
        block_cache_enter(cache, cache->space.pid, cache->space.time, run->is_64_bit);
    const struct pt_block *block = block_at(cache, run->address);
    uint64_t address = run->address;
    for (uint64_t i = 0; i < MIN(number - cursor->run_start, block->instructions); i++)
        address += block->lengths[i];
    return address;
}

// `instruction` counts from the start of the path, and is UINT64_MAX for time in which none was seen to run.
static void add_amount(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                       uint64_t instruction, uint64_t time, struct amount amount)
{
    struct thread_stacks *stacks = sampler->stacks;
    enum location_kind marker = thread->state == THREAD_IN_GAP ? LOCATION_GAP : LOCATION_UNTRACED;
    uint32_t node = thread->calls.count ? vector_last(&thread->calls)->node : NONE;
    if (stacks->samples_locations && thread->calls.count) {
        uint64_t address = instruction != UINT64_MAX ? address_of_instruction(sampler, cursor, instruction) : 0;
        uint32_t location = address ? sampler_location(sampler, address)
                                    : thread_stacks_location(stacks, vector_last(&thread->calls)->place.function);
        node = thread_stack_node(thread, node_of_callers(sampler, thread), location);
    }
    if (thread->state == THREAD_PAUSED && node != NONE)
        node = thread_stack_node(thread, node, thread_stacks_marker(stacks, marker));
    thread_stack_add_amount(stacks, thread, node, marker, time, amount);
}

static void add_exact_amount(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                             struct interval passed)
{
    const struct pt_request *request = sampler->stacks->request;
    uint64_t start = MAX(passed.start, request->first_time), end = MIN(passed.start + passed.time, request->last_time);
    // A call begins and ends at a step, so nothing between two steps is partly inside one.
    if (start > end || !(passed.time || passed.instructions) ||
        !call_windows_hold(request->windows, thread->tid, start))
        return;
    uint64_t count = passed.time ? share(passed.instructions, end - passed.start, passed.time) -
                                       share(passed.instructions, start - passed.start, passed.time)
                                 : passed.instructions;
    if (end > start || count)
        add_amount(sampler, thread, cursor, UINT64_MAX, start, (struct amount){end - start, count});
}

static void sample_instructions(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                                struct interval passed)
{
    struct pt_sampling sampling = sampler->stacks->request->sampling;
    uint64_t due = thread->until_sample;
    for (; due <= passed.instructions; due += sampling.period) {
        uint64_t before = share(passed.time, due - 1, passed.instructions);
        uint64_t weight =
            sampling.kind == SAMPLING_ALL ? share(passed.time, due, passed.instructions) - before : sampling.period;
        if (thread_stack_is_wanted(sampler->stacks, thread, passed.start + before))
            add_amount(sampler, thread, cursor, passed.first + due - 1, passed.start + before,
                       (struct amount){weight, 1});
    }
    thread->until_sample = due - passed.instructions;
}

// With a short period, many samples fall on one instruction.
static void sample_time(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                        struct interval passed)
{
    const struct pt_request *request = sampler->stacks->request;
    uint64_t period = request->sampling.period, due = thread->until_sample, count = MAX(passed.instructions, 1),
             sampled = 0;
    while (due <= passed.time) {
        uint64_t instruction = share(count, due - 1, passed.time), time = passed.start + due - 1;
        uint64_t last_due = (uint64_t)(((unsigned __int128)(instruction + 1) * passed.time - 1) / count) + 1;
        uint64_t edge = time < request->first_time   ? request->first_time - 1
                        : time <= request->last_time ? request->last_time
                                                     : UINT64_MAX;
        uint64_t samples = MIN(last_due - due, edge - time) / period + 1,
                 done = MIN(instruction + 1, passed.instructions);
        uint64_t weight = request->weighs_instructions ? thread->unsampled + done - sampled : samples * period;
        if (thread_stack_is_wanted(sampler->stacks, thread, time))
            add_amount(sampler, thread, cursor, passed.instructions ? passed.first + instruction : UINT64_MAX, time,
                       (struct amount){weight, samples});
        thread->unsampled = 0;
        sampled = done;
        due += samples * period;
    }
    thread->until_sample = due - passed.time;
    thread->unsampled += passed.instructions - sampled;
}

void sampler_advance(struct pt_sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                     const struct pt_step *step)
{
    const struct pt_request *request = sampler->stacks->request;
    struct pt_result *result = sampler->stacks->result;
    struct interval passed = {thread->time, step->time - MIN(step->time, thread->time), cursor->instructions,
                              step->instructions - cursor->instructions};
    bool is_traced = thread->state != THREAD_PAUSED;
    *(!is_traced                       ? &result->untraced_time
      : thread->state == THREAD_IN_GAP ? &result->gap_time
                                       : &result->traced_time) += passed.time;
    result->instructions += passed.instructions;
    cursor->instructions = step->instructions;
    thread->time = step->time;
    if (!is_traced)
        thread_stack_add_pause(sampler->stacks, thread, passed.start);
    if (!(is_traced ? request->counts_traced : request->counts_untraced))
        return;
    thread->clock += passed.time;
    if (request->sampling.kind == SAMPLING_TIME)
        sample_time(sampler, thread, cursor, passed);
    else if (request->sampling.kind != SAMPLING_NONE && passed.instructions)
        sample_instructions(sampler, thread, cursor, passed);
    else if (request->sampling.kind <= SAMPLING_ALL && thread->is_chosen)
        add_exact_amount(sampler, thread, cursor, passed);
}
