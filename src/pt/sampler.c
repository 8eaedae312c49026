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

uint32_t location_number(struct sampler *sampler, uint64_t address)
{
    struct resolver *resolver = sampler->ledger->result->resolver;
    struct space_view view = resolver_view(resolver, sampler->cache.space);
    uint32_t location = is_kernel_address(address) ? NONE : resolver_lookup(resolver, &view, address);
    if (location != NONE && resolver->locations.items[location].kind != LOCATION_UNMAPPED)
        return location;
    view = resolver_view(resolver, space_holding(sampler->ledger->code, sampler->cache.space, address));
    return resolver_lookup(resolver, &view, address);
}

// The node of the place from which the innermost call was made.
static uint32_t node_of_callers(struct sampler *sampler, struct traced_thread *thread)
{
    struct call *last = vector_last(&thread->calls), *call = last;
    while (call->node == NONE)
        call--;
    for (call++; call <= last; call++) {
        // An interrupted instruction has not run yet, so its address is no return address.
        uint64_t address = call->return_address - !(call->flags & (CALL_FAR | CALL_UNASKED));
        struct location start = call->return_address
                                    ? (struct location){0}
                                    : function_location(sampler->ledger->code, call[-1].place.function);
        uint32_t location = call->return_address ? location_number(sampler, address)
                                                 : table_intern(&sampler->ledger->result->resolver->locations, &start);
        call->node = call->flags & CALL_INNER ? call[-1].node : node_above(thread, call[-1].node, location);
    }
    return last->node;
}

static uint64_t address_of_instruction(struct sampler *sampler, struct path_cursor *cursor, uint64_t number)
{
    const struct stride *stride = &cursor->path->strides.items[cursor->stride];
    for (; number - cursor->stride_start >= stride->instructions; stride++, cursor->stride++)
        cursor->stride_start += stride->instructions;
    struct block_cache *cache = &sampler->cache;
    if (cache->is_64_bit != stride->is_64_bit)
        block_cache_enter(cache, cache->space.pid, cache->space.time, stride->is_64_bit);
    const struct block *block = block_at(cache, stride->address);
    uint64_t address = stride->address;
    for (uint64_t i = 0; i < MIN(number - cursor->stride_start, block->instructions); i++)
        address += block->lengths[i];
    return address;
}

// `instruction` counts from the start of the path, and is UINT64_MAX for time in which none was seen to run.
static void enter(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                  uint64_t instruction, uint64_t time, struct amount amount)
{
    struct ledger *ledger = sampler->ledger;
    enum location_kind marker = thread->state == THREAD_IN_GAP ? LOCATION_GAP : LOCATION_UNTRACED;
    uint32_t node = thread->calls.count ? vector_last(&thread->calls)->node : NONE;
    if (ledger->samples_locations && thread->calls.count) {
        uint64_t address = instruction != UINT64_MAX ? address_of_instruction(sampler, cursor, instruction) : 0;
        struct location start = address ? (struct location){0}
                                        : function_location(ledger->code, vector_last(&thread->calls)->place.function);
        uint32_t location =
            address ? location_number(sampler, address) : table_intern(&ledger->result->resolver->locations, &start);
        node = node_above(thread, node_of_callers(sampler, thread), location);
    }
    if (thread->state == THREAD_PAUSED && node != NONE)
        node = node_above(thread, node, marker_label(ledger, marker));
    enter_amount(ledger, thread, node, marker, time, amount);
}

static void enter_whole(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                        struct interval passed)
{
    const struct trace_request *request = sampler->ledger->request;
    uint64_t start = MAX(passed.start, request->first_time), end = MIN(passed.start + passed.time, request->last_time);
    if (start > end || !(passed.time || passed.instructions))
        return;
    uint64_t count = passed.time ? share(passed.instructions, end - passed.start, passed.time) -
                                       share(passed.instructions, start - passed.start, passed.time)
                                 : passed.instructions;
    if (end > start || count)
        enter(sampler, thread, cursor, UINT64_MAX, start, (struct amount){end - start, count});
}

static void sample_instructions(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                                struct interval passed)
{
    struct sampling sampling = sampler->ledger->request->sampling;
    uint64_t due = thread->until_sample;
    for (; due <= passed.instructions; due += sampling.period) {
        uint64_t before = share(passed.time, due - 1, passed.instructions);
        uint64_t weight =
            sampling.kind == SAMPLING_ALL ? share(passed.time, due, passed.instructions) - before : sampling.period;
        if (is_wanted(sampler->ledger, thread, passed.start + before))
            enter(sampler, thread, cursor, passed.first + due - 1, passed.start + before, (struct amount){weight, 1});
    }
    thread->until_sample = due - passed.instructions;
}

// With a short period, many samples fall on one instruction.
static void sample_time(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
                        struct interval passed)
{
    const struct trace_request *request = sampler->ledger->request;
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
        if (is_wanted(sampler->ledger, thread, time))
            enter(sampler, thread, cursor, passed.instructions ? passed.first + instruction : UINT64_MAX, time,
                  (struct amount){weight, samples});
        thread->unsampled = 0;
        sampled = done;
        due += samples * period;
    }
    thread->until_sample = due - passed.time;
    thread->unsampled += passed.instructions - sampled;
}

void pass_time(struct sampler *sampler, struct traced_thread *thread, struct path_cursor *cursor,
               const struct step *step)
{
    const struct trace_request *request = sampler->ledger->request;
    struct trace_result *result = sampler->ledger->result;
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
        note_pause(sampler->ledger, thread, passed.start);
    if (!(is_traced ? request->counts_traced : request->counts_untraced))
        return;
    thread->clock += passed.time;
    if (request->sampling.kind == SAMPLING_TIME)
        sample_time(sampler, thread, cursor, passed);
    else if (request->sampling.kind != SAMPLING_NONE && passed.instructions)
        sample_instructions(sampler, thread, cursor, passed);
    else if (request->sampling.kind <= SAMPLING_ALL && thread->is_chosen)
        enter_whole(sampler, thread, cursor, passed);
}
