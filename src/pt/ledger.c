#include "pt/ledger.h"

// More spans than the first are too many for any viewer, unless the user has chosen them.
enum { USUAL_MOST_SPANS = 1 << 20, MOST_TIMED = 1 << 24, DURATION_BITS = 8 };

struct traced_thread *ledger_thread(struct ledger *ledger, uint32_t tid)
{
    struct thread_entry *entry = table_entry(&ledger->threads, &tid);
    if (!entry->thread) {
        entry->thread = allocate(1, sizeof *entry->thread);
        entry->thread->tid = tid;
        entry->thread->number = NONE;
        entry->thread->until_sample = ledger->request->sampling.period;
    }
    return entry->thread;
}

static void set_amounts_aside(struct traced_thread *thread)
{
    for (uint32_t i = 0; i < thread->nodes.count; i++) {
        struct amount *amount = &thread->nodes.items[i].amount;
        if (amount->weight || amount->count)
            vector_push(&thread->samples, (struct sample){{.stack = i, .thread = thread->number}, *amount});
        *amount = (struct amount){0};
    }
}

void choose_number(struct traced_thread *thread, uint32_t number)
{
    thread->is_chosen = number != NONE;
    if (!thread->is_chosen || number == thread->number)
        return;
    set_amounts_aside(thread);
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

static void thin_spans(struct ledger *ledger)
{
    struct trace_result *result = ledger->result;
    while (ledger->span_count > (ledger->request->min_duration ? MOST_TIMED : USUAL_MOST_SPANS)) {
        uint64_t least = result->min_duration = MAX(2 * result->min_duration, 1);
        ledger->span_count = result->spans.count = drop_short_spans(result->spans.items, result->spans.count, least);
        for_each (entry, &ledger->threads) {
            struct traced_thread *thread = entry->thread;
            ledger->span_count += thread->spans.count =
                drop_short_spans(thread->spans.items, thread->spans.count, least);
        }
    }
}

// Cuts it to the times that are wanted.
static bool keeps_span(struct ledger *ledger, struct span *span)
{
    span->start = MAX(span->start, ledger->request->first_time);
    span->end = MIN(span->end, ledger->request->last_time);
    bool keeps = ledger->request->keeps_timeline && !ledger->samples_locations && span->start <= span->end &&
                 span->end - span->start >= ledger->result->min_duration;
    ledger->span_count += keeps;
    return keeps;
}

// Durations up to 256 ns have a rank each, and longer ones share it only if they differ by less than 1%.
static uint32_t rank_of(uint64_t duration)
{
    unsigned dropped = duration >> DURATION_BITS ? 64 - DURATION_BITS - (unsigned)__builtin_clzll(duration) : 0;
    return dropped << DURATION_BITS | (uint32_t)(duration >> dropped);
}

static void end_call(struct ledger *ledger, struct traced_thread *thread, bool finishes)
{
    const struct call *call = &thread->calls.items[--thread->calls.count];
    uint64_t duration = thread->clock - call->start_clock;
    if (finishes && call->flags & CALL_COUNTED && ledger->request->times_calls) {
        struct duration_key key = {call->function, rank_of(duration)};
        duration_class_add(table_entry(&ledger->result->durations, &key),
                           &(struct duration_class){key, 1, duration, duration, duration});
    }
    struct span span = {call->start, thread->time, call->first_node, thread->number};
    if (thread->is_chosen && !(call->flags & CALL_INNER) && keeps_span(ledger, &span)) {
        vector_push(&thread->spans, span);
        thin_spans(ledger);
    }
}

void pop_calls(struct ledger *ledger, struct traced_thread *thread, size_t kept)
{
    while (thread->calls.count > kept)
        end_call(ledger, thread, true);
}

static void add_root(struct traced_thread *thread)
{
    struct root root = {node_above(thread, NONE, (uint32_t)thread->roots.count), NONE};
    vector_push(&thread->roots, root);
}

void push_call(struct ledger *ledger, struct traced_thread *thread, struct place place, uint64_t return_address,
               uint32_t flags)
{
    if (!thread->roots.count) {
        add_root(thread);
        thread->start = thread->time;
    }
    uint32_t below = thread->calls.count ? vector_last(&thread->calls)->node : vector_last(&thread->roots)->node;
    uint32_t node = ledger->samples_locations ? (thread->calls.count ? NONE : below)
                    : flags & CALL_INNER      ? below
                                              : node_above(thread, below, place.function);
    flags &= is_wanted(ledger, thread, thread->time) ? ~0U : ~(uint32_t)CALL_COUNTED;
    vector_push(&thread->calls, (struct call){return_address, node, flags, place, place.function, node, thread->time,
                                              thread->clock, 0});
    if (flags & CALL_COUNTED && ledger->request->times_calls) {
        number_vector *calls = &ledger->result->calls;
        while (calls->count <= place.function)
            vector_push(calls, 0);
        calls->items[place.function]++;
    }
}

void move_call(struct ledger *ledger, struct traced_thread *thread, struct place place)
{
    struct call *call = vector_last(&thread->calls);
    call->place = place;
    if (!ledger->samples_locations)
        call->node = node_above(thread, thread->nodes.items[call->node].key.caller, place.function);
}

void discover_caller(struct ledger *ledger, struct traced_thread *thread, struct place place, uint32_t label)
{
    pop_calls(ledger, thread, 0);
    vector_last(&thread->roots)->label = label;
    add_root(thread);
    thread->is_complete = false;
    push_call(ledger, thread, place, 0, 0);
    thread->calls.items[0].start = thread->start;
}

static uint32_t intern_location(struct ledger *ledger, struct location location)
{
    return table_intern(&ledger->result->resolver->locations, &location);
}

static uint32_t location_of_label(struct ledger *ledger, uint32_t label)
{
    if (ledger->samples_locations)
        return label;
    while (ledger->function_locations.count <= label)
        vector_push(&ledger->function_locations, NONE);
    uint32_t *location = &ledger->function_locations.items[label];
    return *location = *location != NONE ? *location : intern_location(ledger, function_location(ledger->code, label));
}

uint32_t marker_label(struct ledger *ledger, enum location_kind marker)
{
    struct location location = {.kind = marker};
    return ledger->samples_locations ? intern_location(ledger, location) : intern_function(ledger->code, location);
}

static uint32_t root_stack(struct ledger *ledger, enum stack_end end)
{
    return stack_push(ledger->result->stacks, EMPTY_STACK,
                      intern_location(ledger, (struct location){NONE, end, LOCATION_ROOT}));
}

// The result's stack for each node, to free().
static uint32_t *settle_nodes(struct ledger *ledger, const struct traced_thread *thread)
{
    struct stack_tree *tree = ledger->result->stacks;
    uint32_t *stacks = allocate(thread->nodes.count, sizeof *stacks);
    uint32_t stack = root_stack(ledger, thread->is_complete ? STACK_COMPLETE : STACK_TRACE_BEGAN);
    for (size_t i = thread->roots.count; i-- > 0;) {
        struct root root = thread->roots.items[i];
        stack = stacks[root.node] =
            root.label == NONE ? stack : stack_push(tree, stack, location_of_label(ledger, root.label));
    }
    for (size_t i = 0; i < thread->nodes.count; i++) {
        struct node_key key = thread->nodes.items[i].key;
        if (key.caller != NONE)
            stacks[i] = stack_push(tree, stacks[key.caller], location_of_label(ledger, key.label));
    }
    return stacks;
}

void end_episode(struct ledger *ledger, struct traced_thread *thread, bool finishes)
{
    struct trace_result *result = ledger->result;
    while (thread->calls.count)
        end_call(ledger, thread, finishes);
    set_amounts_aside(thread);
    uint32_t *stacks = settle_nodes(ledger, thread);
    for_each (sample, &thread->samples) {
        sample->key.stack = stacks[sample->key.stack];
        amount_add(&table_entry(&result->samples, &sample->key)->amount, sample->amount);
    }
    for_each (sample, &thread->timed_samples) {
        sample->stack = stacks[sample->stack];
        vector_push(&result->timed_samples, *sample);
    }
    // Callees end first, and are to come after a caller that has the same times.
    for (size_t i = thread->spans.count; i-- > 0;) {
        thread->spans.items[i].stack = stacks[thread->spans.items[i].stack];
        vector_push(&result->spans, thread->spans.items[i]);
    }
    free(stacks);
    table_free(&thread->nodes);
    vector_free(&thread->roots);
    vector_free(&thread->calls);
    vector_free(&thread->samples);
    vector_free(&thread->timed_samples);
    vector_free(&thread->spans);
    thread->is_complete = thread->is_copy = false;
}

void enter_amount(struct ledger *ledger, struct traced_thread *thread, uint32_t node, enum location_kind marker,
                  uint64_t time, struct amount amount)
{
    struct trace_result *result = ledger->result;
    uint32_t stack = node;
    if (node != NONE) {
        amount_add(&thread->nodes.items[node].amount, amount);
    } else {
        stack = stack_push(result->stacks, root_stack(ledger, STACK_UNVERIFIED),
                           intern_location(ledger, (struct location){.kind = marker}));
        struct sample_key key = {.stack = stack, .thread = thread->number};
        amount_add(&table_entry(&result->samples, &key)->amount, amount);
        struct span span = {time, time + amount.weight, stack, thread->number};
        if (keeps_span(ledger, &span)) {
            vector_push(&result->spans, span);
            thin_spans(ledger);
        }
    }
    const struct sampling *sampling = &ledger->request->sampling;
    if (!ledger->request->keeps_timeline || sampling->kind <= SAMPLING_ALL)
        return;
    result->has_too_many_samples |= (ledger->timed_count += MIN(amount.count, MOST_TIMED + 1)) > MOST_TIMED;
    for (uint64_t i = 0; i < amount.count && !result->has_too_many_samples; i++) {
        uint64_t weight = amount.weight / amount.count + (i ? 0 : amount.weight % amount.count);
        struct timed_sample sample = {time + i * sampling->period, weight, stack, thread->number, thread->cpu, 0, 0};
        if (node != NONE)
            vector_push(&thread->timed_samples, sample);
        else
            vector_push(&result->timed_samples, sample);
    }
}

void note_pause(struct ledger *ledger, struct traced_thread *thread, uint64_t start)
{
    struct span span = {start, thread->time, NONE, thread->number};
    if (!thread->is_chosen || !thread->calls.count || start >= thread->time || !keeps_span(ledger, &span))
        return;
    span.stack = node_above(thread, vector_last(&thread->calls)->node, marker_label(ledger, LOCATION_UNTRACED));
    vector_push(&thread->spans, span);
    thin_spans(ledger);
}

void close_ledger(struct ledger *ledger)
{
    const struct tasks *tasks = ledger->code->module_map->tasks;
    for_each (entry, &ledger->threads) {
        uint32_t comm = tasks_comm_at(tasks, entry->tid, pt_moment(ledger->code->trace, entry->thread->time));
        end_episode(ledger, entry->thread,
                    comm != NONE && tasks->comms.items[comm].exited && !ledger->code->trace->is_snapshot);
    }
    for_each (entry, &ledger->threads)
        free(entry->thread);
    table_free(&ledger->threads);
    vector_free(&ledger->function_locations);
}
