#include "formats/perf/load/probed_calls.h"

#include "formats/perf/call_pairing.h"
#include "formats/perf/load/schedule.h"
#include "formats/perf/probe_events.h"

// A traced function in the profile's terms.
struct named_function {
    uint32_t name;
    uint32_t stack; // only for a timeline
};

// The whole calls that enclose the present one in a thread or a goroutine, outermost first.
struct call_context {
    struct context_key {
        uint64_t goroutine, task;
    } key;
    VECTOR(const struct paired_call *) callers;
};

// Where a function's outermost call in a context ends. Those within it add nothing to its total.
struct outermost_call {
    struct outermost_key {
        uint32_t context, name;
    } key;
    uint64_t end;
};

struct call_loader {
    struct perf_loader *loader;
    const struct probe_hits *hits;
    struct named_function *functions; // numbered as the items of the hits' table
    TABLE(struct call_context) contexts;
    TABLE(struct outermost_call) outermost;
};

bool perf_has_probed_calls(const struct perf_loader *loader)
{
    return loader->recording.header.probe_hits.functions.count || has_probe_events(&loader->recording.header);
}

static uint32_t module_of(struct profile *profile, const char *path)
{
    uint32_t text = profile_string(profile, path);
    for_each (module, &profile->modules)
        if (module->key.path == text)
            return (uint32_t)(module - profile->modules.items);
    return NONE;
}

static void name_functions(struct call_loader *calls)
{
    struct profile *profile = calls->loader->profile;
    calls->functions = allocate(calls->hits->functions.count, sizeof *calls->functions);
    struct named_function *named = calls->functions;
    for_each (function, &calls->hits->functions) {
        struct frame frame = {.name = profile_string(profile, function->name),
                              .module = module_of(profile, function->module)};
        named->name = frame.name;
        if (calls->loader->options->timeline)
            named->stack = stack_push(&profile->stacks, EMPTY_STACK, table_intern(&profile->frames, &frame));
        table_entry(&profile->probes.functions, &frame.name)->module =
            profile_string(profile, base_name(function->module));
        named++;
    }
}

static const struct named_function *function_of(const struct call_loader *calls, uint32_t number)
{
    uint32_t index = table_find(&calls->hits->functions, &number);
    return index == NONE ? NULL : &calls->functions[index];
}

static struct probed_totals *totals_of(const struct call_loader *calls, const struct named_function *function)
{
    return table_entry(&calls->loader->profile->probes.functions, &function->name);
}

// A call's time is its own until a call within it takes some away.
static void add_times(struct call_loader *calls, const struct paired_call *call, const struct named_function *function)
{
    uint64_t duration = call->end - call->start;
    uint32_t number = table_intern(&calls->contexts,
                                   (&(struct context_key){call->goroutine, call->goroutine ? call->pid : call->tid}));
    struct call_context *context = &calls->contexts.items[number];
    while (context->callers.count && (*vector_last(&context->callers))->end < call->end)
        context->callers.count--;
    if (context->callers.count) {
        struct probed_totals *caller =
            totals_of(calls, function_of(calls, (*vector_last(&context->callers))->function));
        caller->self_time -= MIN(caller->self_time, duration);
    }
    vector_push(&context->callers, call);
    struct probed_totals *totals = totals_of(calls, function);
    struct outermost_call *outermost =
        table_entry(&calls->outermost, (&(struct outermost_key){number, function->name}));
    totals->self_time += duration;
    totals->total_time += call->end - MIN(MAX(call->start, outermost->end), call->end);
    outermost->end = MAX(outermost->end, call->end);
}

static void add_call(struct call_loader *calls, const struct paired_call *call)
{
    struct profile *profile = calls->loader->profile;
    struct number_range times = calls->loader->builder.context.times;
    const struct named_function *function = function_of(calls, call->function);
    if (!function || call->end < times.first || call->start > times.last ||
        !call_windows_hold(calls->loader->options->selection.windows, call->tid, call->start))
        return;
    uint32_t thread = perf_selected_thread(calls->loader, call->pid, call->tid,
                                           call->outcome == CALL_OPEN_AT_START ? call->end : call->start);
    if (thread == NONE)
        return;
    struct span span = {call->start, call->end, function->stack, thread, call->outcome, true, call->goroutine != 0};
    if (calls->loader->options->timeline && call->end - call->start >= calls->loader->options->min_duration)
        vector_push(&profile->timeline.spans, span);
    // A call counts in the range in which it began, so that ranges add up.
    if (call->start < times.first)
        return;
    struct probed_totals *totals = totals_of(calls, function);
    totals->outcomes[call->outcome]++;
    call_timing_enter(&profile->calls, function->name);
    if (!call_is_whole(call->outcome))
        return;
    call_timing_exit(&profile->calls, function->name, call->end - call->start);
    probed_totals_note_call(totals, (struct slow_call){call->end - call->start, call->start, thread});
    add_times(calls, call, function);
}

static void note_gaps(const struct call_loader *calls, const struct call_pairing *pairing)
{
    struct profile *profile = calls->loader->profile;
    const char *name = calls->loader->input->name;
    for_each (number, &pairing->stopped) {
        const struct named_function *function = function_of(calls, *number);
        if (!function || totals_of(calls, function)->was_stopped)
            continue;
        totals_of(calls, function)->was_stopped = true;
        profile_note(profile, NOTE_WARNING,
                     "%s: tracing %s was stopped, as it cost more than its budget. Its later calls are not counted",
                     name, profile_text(profile, function->name));
    }
    if (pairing->lost_hits)
        profile_note(profile, NOTE_WARNING, "%s: %s entries and exits were lost, so calls may be missing", name,
                     with_commas(pairing->lost_hits).text);
    if (pairing->late_starts)
        profile_note(profile, NOTE_WARNING, "%s: code ran before its probes were in place, so calls may be missing",
                     name);
}

void perf_add_probed_calls(struct perf_loader *loader)
{
    struct recording *recording = &loader->recording;
    if (!recording->header.probe_hits.functions.count)
        probe_events_read(recording, &loader->options->progress);
    struct call_loader calls = {loader, .hits = &recording->header.probe_hits};
    CLEANUP(call_pairing_free) struct call_pairing pairing = {0};
    probe_hits_visit(calls.hits, call_pairing_add, &pairing);
    call_pairing_finish(&pairing, recording->first_time, recording->last_time);
    name_functions(&calls);
    for_each (call, &pairing.calls)
        add_call(&calls, call);
    note_gaps(&calls, &pairing);
    loader->profile->probes.cost = MAX(loader->profile->probes.cost, calls.hits->probe_cost);
    for_each (context, &calls.contexts)
        vector_free(&context->callers);
    table_free(&calls.contexts);
    table_free(&calls.outermost);
    free(calls.functions);
}
