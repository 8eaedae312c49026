#include "analysis/slow_calls.h"

#include "analysis/filter.h"
#include "base/sort.h"

// The whole calls of one function.
struct timed_function {
    uint32_t name;
    number_vector durations; // of those in the timeline, ascending
    uint64_t count;          // A hardware trace may have more, which were too short to keep.
    uint64_t threshold, slow_count;
    bool shares_threads;
};

struct call_chooser {
    const struct profile *profile;
    const struct call_choice *choice;
    TABLE(struct timed_function) functions;
    uint32_t *span_functions; // by span; NONE for one that cannot be chosen
    bool has_probes;
};

static void call_chooser_free(struct call_chooser *chooser)
{
    for_each (function, &chooser->functions)
        vector_free(&function->durations);
    table_free(&chooser->functions);
    free(chooser->span_functions);
}

static uint32_t tid_of(const struct profile *profile, uint32_t thread)
{
    return profile->threads.items[thread].tid;
}

// `wanted` is by frame, or NULL for all.
static void find_functions(struct call_chooser *chooser, const bool *wanted)
{
    const struct profile *profile = chooser->profile;
    chooser->span_functions = allocate_nones(profile->timeline.spans.count);
    for_each (span, &profile->timeline.spans) {
        uint32_t frame = stack_at(&profile->stacks, span->stack).frame;
        if (!call_is_whole(span->outcome) || span->stack == EMPTY_STACK || (wanted && !wanted[frame]))
            continue;
        uint32_t number = table_intern(&chooser->functions, &profile->frames.items[frame].name);
        struct timed_function *function = &chooser->functions.items[number];
        vector_push(&function->durations, span->end - span->start);
        function->shares_threads |= span->is_in_goroutine;
        chooser->span_functions[span - profile->timeline.spans.items] = number;
        chooser->has_probes |= span->is_probed;
    }
}

static void find_threshold(const struct call_chooser *chooser, struct timed_function *function)
{
    const struct call_choice *choice = chooser->choice;
    const uint64_t *durations = function->durations.items;
    size_t known = function->durations.count;
    vector_sort_by_number(&function->durations);
    function->count = MAX(call_timing_summarize(&chooser->profile->calls, function->name).finished_calls, known);
    uint64_t above =
        (uint64_t)((unsigned __int128)function->count * (WHOLE_PERCENTILE - choice->percentile) / WHOLE_PERCENTILE);
    function->threshold = !choice->percentile ? choice->duration : above < known ? durations[known - above - 1] : 0;
    function->slow_count = known - count_up_to(durations, known, sizeof *durations, function->threshold);
}

static struct timed_function *function_of(const struct call_chooser *chooser, const struct span *span)
{
    uint32_t number = chooser->span_functions[span - chooser->profile->timeline.spans.items];
    return number == NONE ? NULL : &chooser->functions.items[number];
}

static bool is_slow(const struct call_chooser *chooser, const struct span *span)
{
    const struct timed_function *function = function_of(chooser, span);
    return function && span->end - span->start > function->threshold;
}

// A hardware trace times every function, and main() is slower than anything within it. So a function that is called
// once gives way to the slow calls that it holds.
static void drop_enclosing_calls(struct call_chooser *chooser)
{
    struct last_slow_call {
        uint32_t tid;
        const struct span *span;
    };
    AUTO_FREE_TABLE TABLE(struct last_slow_call) lasts = {0};
    const struct profile *profile = chooser->profile;
    for_each (span, &profile->timeline.spans) {
        if (!is_slow(chooser, span))
            continue;
        struct last_slow_call *last = table_entry(&lasts, &(uint32_t){tid_of(profile, span->thread)});
        if (last->span && span->start < last->span->end && function_of(chooser, last->span)->count == 1) {
            function_of(chooser, last->span)->slow_count = 0;
            chooser->span_functions[last->span - profile->timeline.spans.items] = NONE;
        }
        last->span = span;
    }
}

// Calls that overlap without nesting are those of fibers.
static uint64_t add_slow_calls(struct call_chooser *chooser, call_windows *windows)
{
    uint64_t count = 0;
    for_each (span, &chooser->profile->timeline.spans) {
        if (!is_slow(chooser, span))
            continue;
        uint32_t tid = tid_of(chooser->profile, span->thread);
        bool overlaps = call_windows_hold(windows, tid, span->start);
        bool is_new = call_windows_add(windows, tid, span->start, span->end);
        function_of(chooser, span)->shares_threads |= overlaps && is_new && span->is_probed;
        count += is_new;
    }
    return count;
}

// The ordinary calls are the other calls of the functions that have slow ones, unless they lie within one or hold one.
static uint64_t add_ordinary_calls(const struct call_chooser *chooser, const call_windows *slow, call_windows *windows)
{
    uint64_t count = 0;
    for_each (span, &chooser->profile->timeline.spans) {
        const struct timed_function *function = function_of(chooser, span);
        if (!function || !function->slow_count || is_slow(chooser, span))
            continue;
        uint32_t tid = tid_of(chooser->profile, span->thread);
        const struct call_window *next = call_window_after(slow, tid, span->start);
        if (!next || next->start >= span->end)
            count += call_windows_add(windows, tid, span->start, span->end);
    }
    return count;
}

static bool explain_none(const struct call_chooser *chooser, struct error *error)
{
    const struct call_choice *choice = chooser->choice;
    uint64_t longest = 0, most_calls = 0;
    for_each (function, &chooser->functions) {
        longest = MAX(longest, *vector_last(&function->durations));
        most_calls = MAX(most_calls, function->count);
    }
    if (!chooser->functions.count && choice->functions)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "no function that matches '%s' has a call whose start and end were both seen. `perflame calls` "
                       "lists the functions",
                       choice->functions);
    if (!chooser->functions.count)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "it has no call with a time for both its start and its end. For --slower-than, record with "
                       "`perflame record --trace FUNCTION`");
    if (choice->percentile)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "no call is slower than that percentile, among %s call%s. Give a lower one, or a time",
                       with_commas(most_calls).text, plural(most_calls));
    return fail_as(error, ERROR_NO_SAMPLES, "no call is slower than %s. The slowest took %s",
                   as_duration(choice->duration).text, as_duration(longest).text);
}

static void describe(const struct call_chooser *chooser, struct chosen_calls *chosen)
{
    const struct timed_function *only = NULL;
    uint64_t calls = 0, functions = 0;
    bool shares_threads = false;
    chosen->threshold = UINT64_MAX;
    for_each (function, &chooser->functions) {
        if (!function->slow_count)
            continue;
        only = function;
        functions++;
        calls += function->count;
        shares_threads |= function->shares_threads;
        chosen->threshold = MIN(chosen->threshold, function->threshold);
        text_format(&chosen->functions, "%s^\\Q%s\\E$", functions > 1 ? "|" : "",
                    profile_text(chooser->profile, function->name));
    }
    if (!shares_threads)
        vector_free(&chosen->functions);
    text_buffer *text = &chosen->description;
    text_format(text, "%s of %s call%s of ", with_commas(chosen->count).text, with_commas(calls).text, plural(calls));
    if (functions == 1)
        text_add_printable(text, profile_text(chooser->profile, only->name));
    else
        text_format(text, "%s functions", with_commas(functions).text);
    text_format(text, ", those %sslower than %s", chooser->choice->wants_ordinary ? "no " : "",
                functions == 1 || !chooser->choice->percentile ? as_duration(chosen->threshold).text
                                                               : "their function's percentile");
}

bool choose_calls(struct chosen_calls *chosen, const struct profile *profile, const struct call_choice *choice,
                  struct error *error)
{
    AUTO_FREE bool *wanted = choice->functions ? allocate(profile->frames.count, sizeof *wanted) : NULL;
    if (wanted && !mark_matching_frames(profile, choice->functions, wanted, error))
        return false;
    CLEANUP(call_chooser_free) struct call_chooser chooser = {profile, choice, .has_probes = false};
    find_functions(&chooser, wanted);
    for_each (function, &chooser.functions)
        find_threshold(&chooser, function);
    if (!wanted && !chooser.has_probes)
        drop_enclosing_calls(&chooser);
    CLEANUP(call_windows_free) call_windows slow = {0};
    if (!(chosen->count = add_slow_calls(&chooser, choice->wants_ordinary ? &slow : &chosen->windows)))
        return explain_none(&chooser, error);
    if (choice->wants_ordinary && !(chosen->count = add_ordinary_calls(&chooser, &slow, &chosen->windows)))
        return fail_as(error, ERROR_NO_SAMPLES,
                       "every call is slow, or holds a slow one, so none is left to compare with. Raise --slower-than");
    describe(&chooser, chosen);
    return true;
}

void chosen_calls_free(struct chosen_calls *chosen)
{
    call_windows_free(&chosen->windows);
    vector_free(&chosen->description);
    vector_free(&chosen->functions);
}

static void add_cut_activity(struct profile *profile, struct activity whole, const call_windows *windows)
{
    uint32_t tid = tid_of(profile, whole.thread);
    for (const struct call_window *window = call_window_after(windows, tid, whole.start);
         window && window->start < whole.end; window = call_window_after(windows, tid, window->end)) {
        struct activity part = whole;
        part.start = MAX(whole.start, window->start);
        part.end = MIN(whole.end, window->end);
        vector_push(&profile->timeline.schedule, part);
    }
}

void timeline_keep_windows(struct profile *profile, struct timeline_position from, const call_windows *windows)
{
    struct timeline *timeline = &profile->timeline;
    vector_keep_if(span, &timeline->spans,
                   (size_t)(span - timeline->spans.items) < from.spans ||
                       call_windows_hold(windows, tid_of(profile, span->thread), span->start));
    AUTO_FREE __typeof__(timeline->schedule) whole = timeline->schedule;
    memset(&timeline->schedule, 0, sizeof timeline->schedule);
    for (size_t i = 0; i < whole.count; i++) {
        if (i < from.schedule)
            vector_push(&timeline->schedule, whole.items[i]);
        else if (whole.items[i].thread != NONE)
            add_cut_activity(profile, whole.items[i], windows);
    }
}
