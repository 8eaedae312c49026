// Chooses which parts of a profile go into the viewer, and in which order.
#include "render/viewer/data.h"

#include "analysis/stack_order.h"

// A browser gives a tab a few gigabytes, and a string half of one.
enum { MOST_TIMED = 10000000, MOST_CALLS = 2000000 };

static bool is_too_long(const struct timeline *timeline)
{
    return timeline->samples.count + timeline->schedule.count > MOST_TIMED;
}

// A call is no longer than its caller, so those that are kept still nest.
static uint64_t shortest_kept_call(const struct timeline *timeline)
{
    size_t counts[64] = {0}, kept = 0;
    for_each (span, &timeline->spans)
        counts[63 - __builtin_clzll((span->end - span->start) | 1)]++;
    for (unsigned power = 63; power-- > 0;)
        if ((kept += counts[power]) > MOST_CALLS)
            return UINT64_C(2) << power;
    return 0;
}

char *viewer_omission(const struct profile *profile)
{
    if (is_too_long(&profile->timeline))
        return format_string("the viewer holds at most %s timed samples and thread states, so it has totals and no "
                             "timeline. Keep fewer with --time or --pid",
                             with_commas(MOST_TIMED).text);
    uint64_t shortest = shortest_kept_call(&profile->timeline);
    if (shortest)
        return format_string("the viewer's timeline holds at most %s calls, so in a range those under %s count for "
                             "their callers. Keep fewer with --time",
                             with_commas(MOST_CALLS).text, as_duration(shortest).text);
    return NULL;
}

static int compare_thread_numbers(const void *first, const void *second, void *context)
{
    const struct profile *profile = context;
    const struct thread *threads = profile->threads.items;
    return compare_thread_contents(profile, &threads[*(const uint32_t *)first], &threads[*(const uint32_t *)second]);
}

static void number_threads(struct viewer_data *data)
{
    size_t count = data->profile->threads.count;
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    for (uint32_t thread = 0; thread < count; thread++)
        order[thread] = thread;
    qsort_r(order, count, sizeof *order, compare_thread_numbers, (void *)data->profile);
    numbering_init(&data->threads, count);
    for (size_t i = 0; i < count; i++)
        number_of(&data->threads, order[i]);
}

// Depth first. Those that no sample has are left out, and with them the names that a filter has dropped.
static void number_stacks(struct viewer_data *data)
{
    const struct profile *profile = data->profile;
    size_t count = profile->stacks.nodes.count;
    AUTO_FREE bool *used = allocate(count, sizeof *used);
    for_each (sample, &profile->samples)
        used[sample->key.stack] = true;
    for_each (sample, &data->timeline.samples)
        used[sample->stack] = true;
    for_each (span, &data->timeline.spans)
        used[span->stack] = true;
    AUTO_FREE uint32_t *ranks = rank_stacks(profile), *order = allocate(count, sizeof *order);
    for (uint32_t stack = (uint32_t)count; stack-- > 0;) {
        used[stack_at(&profile->stacks, stack).caller] |= used[stack];
        order[ranks[stack]] = stack;
    }
    numbering_init(&data->stacks, count);
    numbering_init(&data->frames, profile->frames.count);
    number_of(&data->stacks, EMPTY_STACK);
    for (size_t rank = 1; rank < count; rank++) {
        if (!used[order[rank]])
            continue;
        number_of(&data->stacks, order[rank]);
        number_of(&data->frames, stack_at(&profile->stacks, order[rank]).frame);
    }
}

void viewer_data_init(struct viewer_data *data, FILE *stream, const struct profile *profile)
{
    *data = (struct viewer_data){.stream = stream, .profile = profile};
    data->timeline = is_too_long(&profile->timeline) ? (struct timeline){0} : profile->timeline;
    data->shortest_call = shortest_kept_call(&data->timeline);
    data->timed_counts = allocate(profile->events.count, sizeof *data->timed_counts);
    for_each (sample, &data->timeline.samples)
        data->timed_counts[sample->event]++;
    number_threads(data);
    number_stacks(data);
}

void viewer_data_free(struct viewer_data *data)
{
    free(data->timed_counts);
    numbering_free(&data->threads);
    numbering_free(&data->stacks);
    numbering_free(&data->frames);
    string_table_free(&data->names);
    string_table_free(&data->strings);
}
