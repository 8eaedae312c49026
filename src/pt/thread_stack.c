#include "pt/thread_stack.h"

// Viewers cannot show more than USUAL_MOST_SPANS, so only an explicit minimum duration allows more.
enum { USUAL_MOST_SPANS = 1 << 20, MOST_TIMED = 1 << 24 };

struct traced_thread *thread_stack_of(struct thread_stacks *stacks, uint32_t tid)
{
    struct traced_thread_entry *entry = table_entry(&stacks->threads, &tid);
    if (!entry->thread) {
        entry->thread = allocate(1, sizeof *entry->thread);
        entry->thread->tid = tid;
        entry->thread->number = NONE;
        entry->thread->until_sample = stacks->request->sampling.period;
    }
    return entry->thread;
}

static void flush_amounts(struct traced_thread *thread)
{
    for (uint32_t i = 0; i < thread->nodes.count; i++) {
        struct amount *amount = &thread->nodes.items[i].amount;
        if (amount->weight || amount->count)
            vector_push(&thread->samples, (struct sample){{.stack = i, .thread = thread->number}, *amount});
        *amount = (struct amount){0};
    }
}

void thread_stack_choose(struct traced_thread *thread, uint32_t number)
{
    thread->is_chosen = number != NONE;
    if (!thread->is_chosen || number == thread->number)
        return;
    flush_amounts(thread);
    thread->number = number;
}

static size_t drop_short_spans(struct span *spans, size_t count, uint64_t least)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (spans[i].end - spans[i].start >= least)
            spans[kept++] = spans[i];
    return kept;
}

// Doubles the minimum duration until the timeline is small enough.
static void limit_spans(struct thread_stacks *stacks)
{
    struct pt_result *result = stacks->result;
    while (stacks->span_count > (stacks->request->min_duration ? MOST_TIMED : USUAL_MOST_SPANS)) {
        uint64_t least = result->min_duration = MAX(2 * result->min_duration, 1);
        stacks->span_count = result->spans.count = drop_short_spans(result->spans.items, result->spans.count, least);
        for_each (entry, &stacks->threads) {
            struct traced_thread *thread = entry->thread;
            stacks->span_count += thread->spans.count =
                drop_short_spans(thread->spans.items, thread->spans.count, least);
        }
    }
}

// Clips the span to the wanted times. Returns whether it belongs in the timeline, and if so counts it.
static bool keeps_span(struct thread_stacks *stacks, uint32_t tid, struct span *span)
{
    if (span->start < stacks->request->first_time || span->end > stacks->request->last_time)
        span->outcome = span->end > stacks->request->last_time ? CALL_OPEN_AT_END : CALL_OPEN_AT_START;
    span->start = MAX(span->start, stacks->request->first_time);
    span->end = MIN(span->end, stacks->request->last_time);
    bool keeps = stacks->request->keeps_timeline && !stacks->samples_locations && span->start <= span->end &&
                 span->end - span->start >= stacks->result->min_duration &&
                 call_windows_hold(stacks->request->windows, tid, span->start);
    stacks->span_count += keeps;
    return keeps;
}

static void end_call(struct thread_stacks *stacks, struct traced_thread *thread, bool finishes)
{
    const struct open_call *call = &thread->calls.items[--thread->calls.count];
    if (finishes && call->flags & CALL_COUNTED && stacks->request->times_calls)
        call_timing_exit(&stacks->result->calls, call->function, thread->clock - call->start_clock);
    enum call_outcome outcome = !(call->flags & CALL_COUNTED) ? CALL_OPEN_AT_START
                                : finishes                    ? CALL_FINISHED
                                                              : CALL_OPEN_AT_END;
    struct span span = {call->start, thread->time, call->first_node, thread->number, .outcome = (uint8_t)outcome};
    if (thread->is_chosen && !(call->flags & CALL_INNER) && keeps_span(stacks, thread->tid, &span)) {
        vector_push(&thread->spans, span);
        limit_spans(stacks);
    }
}

void thread_stack_pop_to(struct thread_stacks *stacks, struct traced_thread *thread, size_t kept)
{
    while (thread->calls.count > kept)
        end_call(stacks, thread, true);
}

static void add_root(struct traced_thread *thread)
{
    uint32_t node = thread_stack_node(thread, NONE, (uint32_t)thread->roots.count);
    vector_push(&thread->roots, (struct span_root){node, NONE});
}

void thread_stack_push(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place,
                       uint64_t return_address, uint32_t flags)
{
    if (!thread->roots.count) {
        add_root(thread);
        thread->start = thread->time;
    }
    uint32_t below = thread->calls.count ? vector_last(&thread->calls)->node : vector_last(&thread->roots)->node;
    uint32_t node = stacks->samples_locations ? (thread->calls.count ? NONE : below)
                    : flags & CALL_INNER      ? below
                                              : thread_stack_node(thread, below, place.function);
    flags &= thread_stack_is_wanted(stacks, thread, thread->time) ? ~0U : ~(uint32_t)CALL_COUNTED;
    vector_push(&thread->calls, (struct open_call){return_address, node, flags, place, place.function, node,
                                                   thread->time, thread->clock, 0});
    if (flags & CALL_COUNTED && stacks->request->times_calls)
        call_timing_enter(&stacks->result->calls, place.function);
}

void thread_stack_move(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place)
{
    struct open_call *call = vector_last(&thread->calls);
    call->place = place;
    if (!stacks->samples_locations)
        call->node = thread_stack_node(thread, thread->nodes.items[call->node].key.caller, place.function);
}

void thread_stack_add_caller(struct thread_stacks *stacks, struct traced_thread *thread, struct pt_place place,
                             uint32_t frame)
{
    thread_stack_pop_to(stacks, thread, 0);
    vector_last(&thread->roots)->frame = frame;
    add_root(thread);
    thread->is_complete = false;
    thread_stack_push(stacks, thread, place, 0, 0);
    thread->calls.items[0].start = thread->start;
}

static uint32_t intern_location(struct thread_stacks *stacks, struct location location)
{
    return table_intern(&stacks->result->resolver->locations, &location);
}

uint32_t thread_stacks_location(struct thread_stacks *stacks, uint32_t function)
{
    while (stacks->function_locations.count <= function)
        vector_push(&stacks->function_locations, NONE);
    uint32_t *known = &stacks->function_locations.items[function];
    return *known = *known != NONE ? *known : intern_location(stacks, function_location(stacks->code, function));
}

static uint32_t location_of_frame(struct thread_stacks *stacks, uint32_t frame)
{
    return stacks->samples_locations ? frame : thread_stacks_location(stacks, frame);
}

uint32_t thread_stacks_marker(struct thread_stacks *stacks, enum location_kind marker)
{
    struct location location = {.kind = marker};
    return stacks->samples_locations ? intern_location(stacks, location) : intern_function(stacks->code, location);
}

static uint32_t root_stack(struct thread_stacks *stacks, enum stack_end end)
{
    return stack_push(stacks->result->stacks, EMPTY_STACK,
                      intern_location(stacks, (struct location){NONE, end, LOCATION_ROOT}));
}

// Returns the result's stack for each node, as an array to free().
static uint32_t *intern_stacks(struct thread_stacks *stacks, const struct traced_thread *thread)
{
    struct stack_tree *tree = stacks->result->stacks;
    uint32_t *node_stacks = allocate(thread->nodes.count, sizeof *node_stacks);
    uint32_t stack = root_stack(stacks, thread->is_complete ? STACK_COMPLETE : STACK_TRACE_BEGAN);
    for (size_t i = thread->roots.count; i-- > 0;) {
        struct span_root root = thread->roots.items[i];
        stack = node_stacks[root.node] =
            root.frame == NONE ? stack : stack_push(tree, stack, location_of_frame(stacks, root.frame));
    }
    for (size_t i = 0; i < thread->nodes.count; i++) {
        struct call_node_key key = thread->nodes.items[i].key;
        if (key.caller != NONE)
            node_stacks[i] = stack_push(tree, node_stacks[key.caller], location_of_frame(stacks, key.frame));
    }
    return node_stacks;
}

void thread_stack_end_span(struct thread_stacks *stacks, struct traced_thread *thread, bool finishes)
{
    struct pt_result *result = stacks->result;
    while (thread->calls.count)
        end_call(stacks, thread, finishes);
    flush_amounts(thread);
    AUTO_FREE uint32_t *node_stacks = intern_stacks(stacks, thread);
    for_each (sample, &thread->samples) {
        sample->key.stack = node_stacks[sample->key.stack];
        amount_add(&table_entry(&result->samples, &sample->key)->amount, sample->amount);
    }
    for_each (sample, &thread->timed_samples) {
        sample->stack = node_stacks[sample->stack];
        vector_push(&result->timed_samples, *sample);
    }
    // Callees end first, and are to come after a caller that has the same times.
    for (size_t i = thread->spans.count; i-- > 0;) {
        thread->spans.items[i].stack = node_stacks[thread->spans.items[i].stack];
        vector_push(&result->spans, thread->spans.items[i]);
    }
    table_free(&thread->nodes);
    vector_free(&thread->roots);
    vector_free(&thread->calls);
    vector_free(&thread->samples);
    vector_free(&thread->timed_samples);
    vector_free(&thread->spans);
    thread->is_complete = thread->is_copy = false;
}

void thread_stack_fork(struct thread_stacks *stacks, const struct comm_interval *comm)
{
    struct traced_thread *child = thread_stack_of(stacks, comm->tid);
    const struct traced_thread *parent = thread_stack_of(stacks, comm->parent);
    thread_stack_end_span(stacks, child, true);
    child->has_run = child->is_chosen = false;
    child->time = comm->start;
    child->is_new = comm->pid != comm->tid && parent->has_run && !stacks->code->trace->is_snapshot;
    if (comm->pid != comm->tid || parent == child)
        return;
    for_each (call, &parent->calls)
        thread_stack_push(stacks, child, call->place, call->return_address, call->flags);
    child->is_copy = true;
    child->is_complete = parent->is_complete;
    child->resumes_at = parent->resumes_at;
}

void thread_stack_add_amount(struct thread_stacks *stacks, struct traced_thread *thread, uint32_t node,
                             enum location_kind marker, uint64_t time, struct amount amount)
{
    struct pt_result *result = stacks->result;
    uint32_t stack = node;
    if (node != NONE) {
        amount_add(&thread->nodes.items[node].amount, amount);
    } else {
        stack = stack_push(result->stacks, root_stack(stacks, STACK_UNVERIFIED),
                           intern_location(stacks, (struct location){.kind = marker}));
        struct sample_key key = {.stack = stack, .thread = thread->number};
        amount_add(&table_entry(&result->samples, &key)->amount, amount);
        struct span span = {time, time + amount.weight, stack, thread->number, .outcome = CALL_LOST};
        if (keeps_span(stacks, thread->tid, &span)) {
            vector_push(&result->spans, span);
            limit_spans(stacks);
        }
    }
    const struct pt_sampling *sampling = &stacks->request->sampling;
    if (!stacks->request->keeps_timeline || sampling->kind <= SAMPLING_ALL)
        return;
    result->has_too_many_samples |= (stacks->timed_count += MIN(amount.count, MOST_TIMED + 1)) > MOST_TIMED;
    for (uint64_t i = 0; i < amount.count && !result->has_too_many_samples; i++) {
        uint64_t weight = amount.weight / amount.count + (i ? 0 : amount.weight % amount.count);
        struct timed_sample sample = {time + i * sampling->period, weight, stack, thread->number, .cpu = thread->cpu};
        if (node != NONE)
            vector_push(&thread->timed_samples, sample);
        else
            vector_push(&result->timed_samples, sample);
    }
}

void thread_stack_add_pause(struct thread_stacks *stacks, struct traced_thread *thread, uint64_t start)
{
    struct span span = {start, thread->time, NONE, thread->number, .outcome = CALL_LOST};
    if (!thread->is_chosen || !thread->calls.count || start >= thread->time || !keeps_span(stacks, thread->tid, &span))
        return;
    span.stack =
        thread_stack_node(thread, vector_last(&thread->calls)->node, thread_stacks_marker(stacks, LOCATION_UNTRACED));
    vector_push(&thread->spans, span);
    limit_spans(stacks);
}

void thread_stacks_finish(struct thread_stacks *stacks)
{
    const struct tasks *tasks = stacks->code->module_map->tasks;
    for_each (entry, &stacks->threads) {
        uint32_t comm = tasks_comm_at(tasks, entry->tid, pt_moment(stacks->code->trace, entry->thread->time));
        thread_stack_end_span(stacks, entry->thread,
                              comm != NONE && tasks->comms.items[comm].exited && !stacks->code->trace->is_snapshot);
    }
    for_each (entry, &stacks->threads)
        free(entry->thread);
    table_free(&stacks->threads);
    vector_free(&stacks->function_locations);
}
