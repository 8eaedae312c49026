#include "builder/options.h"

#include "base/text.h"

bool ranges_hold(const number_ranges *ranges, uint64_t number)
{
    for_each (range, ranges)
        if (number >= range->first && number <= range->last)
            return true;
    return ranges->count == 0;
}

bool selects_threads(const struct sample_selection *selection)
{
    return selection->pids.count || selection->tids.count || selection->names.count;
}

bool selects_everything(const struct sample_selection *selection)
{
    return !selects_threads(selection) && !selection->cpus.count && !selection->by_time && !selection->calls.is_given;
}

bool selection_has_thread(const struct sample_selection *selection, uint32_t pid, uint32_t tid, const char *name)
{
    return ranges_hold(&selection->pids, pid) && ranges_hold(&selection->tids, tid) &&
           (!selection->names.count || is_one_of(name, selection->names.items, selection->names.count));
}

struct number_range selection_times(const struct sample_selection *selection, uint64_t first_time)
{
    if (!selection->by_time)
        return (struct number_range){0, UINT64_MAX};
    bool open_ended = selection->to == UINT64_MAX;
    uint64_t start = (open_ended ? selection->from : selection->to) < first_time ? first_time : 0;
    return (struct number_range){start + selection->from, open_ended ? UINT64_MAX : start + selection->to};
}

bool cut_to_range(struct number_range range, uint64_t *start, uint64_t *length)
{
    uint64_t before = range.first - MIN(range.first, *start);
    if (*start > range.last || before >= *length)
        return false;
    *start += before;
    *length -= before;
    // perf --off-cpu makes up times so late that their stretches would end after UINT64_MAX.
    if (range.last != UINT64_MAX)
        *length = MIN(*length, range.last - *start);
    return *length > 0;
}

void load_options_free(struct load_options *options)
{
    vector_free(&options->selection.pids);
    vector_free(&options->selection.tids);
    vector_free(&options->selection.cpus);
    vector_free(&options->selection.names);
    vector_free(&options->search.debug_directories);
    vector_free(&options->search.maps);
}
