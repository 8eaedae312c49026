#include "analysis/tracks.h"

#include "analysis/stack_order.h"
#include "base/clock.h"

#define USUAL_INTERVAL NANOSECONDS_PER_MILLISECOND

struct tracks_builder {
    struct tracks *tracks;
    const struct profile *profile;
    uint32_t *thread_tracks;
    struct amount all;
};

static void add_track_label(text_buffer *label, const struct profile *profile, const struct thread *thread,
                            unsigned division)
{
    if (division < GROUP_NONE)
        add_group_label(label, profile, thread, division);
    if (division > GROUP_NONE)
        text_format(label, "%u/%u", thread->pid, thread->tid);
    if (division == TRACK_PER_NAMED_THREAD)
        text_format(label, "/%u/%u", thread->name, thread->process_name);
}

static void divide_threads(struct tracks_builder *builder, unsigned division)
{
    const struct profile *profile = builder->profile;
    struct tracks *tracks = builder->tracks;
    AUTO_FREE struct amount *amounts = allocate(profile->threads.count, sizeof *amounts);
    for_each (sample, &profile->samples) {
        amount_add(&amounts[sample->key.thread], sample->amount);
        amount_add(&builder->all, sample->amount);
    }
    AUTO_FREE text_buffer text = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        text_cut(&text, 0);
        add_track_label(&text, profile, thread, division);
        uint32_t label = builder->thread_tracks[i] = intern_string(&tracks->labels, text.items);
        while (tracks->list.count <= label)
            vector_push(&tracks->list, (struct track){.label = string_at(&tracks->labels, label), .thread = NULL});
        struct track *track = &tracks->list.items[label];
        int order =
            track->thread ? COMPARE(amounts[track->thread - profile->threads.items].weight, amounts[i].weight) : -1;
        if (order < 0 || (order == 0 && compare_thread_contents(profile, thread, track->thread) < 0))
            track->thread = thread;
        amount_add(&track->amount, amounts[i]);
    }
}

static struct track *track_of(const struct tracks_builder *builder, uint32_t thread)
{
    return &builder->tracks->list.items[builder->thread_tracks[thread]];
}

static uint64_t since_start(const struct tracks_builder *builder, uint64_t time)
{
    return time - MIN(time, builder->profile->timeline.start);
}

static void add_timed_rows(struct tracks_builder *builder)
{
    const struct profile *profile = builder->profile;
    for_each (sample, &profile->timeline.samples) {
        const struct event *event = &profile->events.items[sample->event];
        if (!event->shown)
            continue;
        struct track *track = track_of(builder, sample->thread);
        struct track_row row = {
            since_start(builder, sample->time), USUAL_INTERVAL, {sample->weight, 1}, sample->stack, sample->event};
        if (profile->unit.kind == UNIT_NANOSECONDS || event->key.frequency)
            row.duration = sample->duration;
        else if (track->rows.count) // it lasts until the next, at most
            vector_last(&track->rows)->duration = MIN(row.time - vector_last(&track->rows)->time, USUAL_INTERVAL);
        vector_push(&track->rows, row);
    }
    // A thread of a hardware trace has weights, but no samples.
    builder->tracks->has_times = true;
    for_each (track, &builder->tracks->list) {
        track->has_times = track->rows.count == track->amount.count;
        track->rows.count = track->has_times ? track->rows.count : 0;
        builder->tracks->has_times &= track->has_times;
    }
}

static int compare_rows(const void *first, const void *second, void *ranks)
{
    const struct track_row *a = first, *b = second;
    const uint32_t *rank = ranks;
    return a->stack != b->stack ? COMPARE(rank[a->stack], rank[b->stack]) : COMPARE(a->event, b->event);
}

static void lay_end_to_end(struct track *track, uint32_t *ranks, uint64_t scale)
{
    if (track->rows.count)
        qsort_r(track->rows.items, track->rows.count, sizeof *track->rows.items, compare_rows, ranks);
    size_t kept = 0;
    for_each (row, &track->rows) {
        if (kept && compare_rows(&track->rows.items[kept - 1], row, ranks) == 0)
            amount_add(&track->rows.items[kept - 1].amount, row->amount);
        else
            track->rows.items[kept++] = *row;
    }
    track->rows.count = kept;
    uint64_t time = track->markers.count ? track->markers.items[0].start : track->birth;
    for_each (row, &track->rows) {
        row->time = time;
        row->duration = row->amount.weight * scale;
        time += row->duration;
    }
}

static void add_untimed_rows(struct tracks_builder *builder)
{
    const struct profile *profile = builder->profile;
    for_each (sample, &profile->samples) {
        struct track *track = track_of(builder, sample->key.thread);
        if (!track->has_times)
            vector_push(
                &track->rows,
                (struct track_row){.amount = sample->amount, .stack = sample->key.stack, .event = sample->key.event});
    }
    // The nanoseconds for a unit of weight, such that the mean sample lasts about the usual interval.
    uint64_t weight = MAX(builder->all.weight, 1), mean = MAX(weight / MAX(builder->all.count, 1), 1);
    uint64_t scale = profile->unit.kind == UNIT_NANOSECONDS ? 1 : MIN(USUAL_INTERVAL / mean, INT64_MAX / weight);
    AUTO_FREE uint32_t *ranks = rank_stacks(profile);
    for_each (track, &builder->tracks->list)
        if (!track->has_times)
            lay_end_to_end(track, ranks, MAX(scale, 1));
}

static void add_marker(struct tracks_builder *builder, uint32_t thread, struct track_marker marker)
{
    marker.start = since_start(builder, marker.start);
    marker.end = since_start(builder, marker.end);
    if (thread != NONE)
        vector_push(&track_of(builder, thread)->markers, marker);
}

static void add_markers(struct tracks_builder *builder)
{
    const struct profile *profile = builder->profile;
    const struct timeline *timeline = &profile->timeline;
    for_each (span, &timeline->spans)
        add_marker(builder, span->thread,
                   span->is_probed ? (struct track_marker){span->start, span->end, MARKER_PROBED_CALL,
                                                           .span = (uint32_t)(span - timeline->spans.items)}
                                   : (struct track_marker){span->start, span->end, MARKER_CALL, {span->stack}});
    for_each (mark, &timeline->marks)
        add_marker(builder, mark->thread,
                   (struct track_marker){mark->time, mark->time, MARKER_TRACEPOINT,
                                         .mark = (uint32_t)(mark - timeline->marks.items)});
    for_each (sample, &timeline->samples) {
        const struct event *event = &profile->events.items[sample->event];
        if (event->kind == EVENT_OFF_CPU && event->unit.kind == UNIT_NANOSECONDS)
            add_marker(
                builder, sample->thread,
                (struct track_marker){sample->time, sample->time + sample->weight, MARKER_OFF_CPU, {sample->stack}});
    }
}

static void add_lifetimes(struct tracks_builder *builder)
{
    // They ascend by birth, so the last one that is taken is the first.
    for (size_t i = builder->profile->timeline.lifetimes.count; i-- > 0;) {
        const struct lifetime *lifetime = &builder->profile->timeline.lifetimes.items[i];
        struct track *track = track_of(builder, lifetime->thread);
        track->birth = since_start(builder, lifetime->start);
        track->death = MAX(track->death, lifetime->end ? since_start(builder, lifetime->end) : STILL_ALIVE);
    }
}

static int compare_tracks(const void *first, const void *second, void *profile)
{
    const struct track *a = first, *b = second;
    bool is_one_thread = a->thread->pid == b->thread->pid && a->thread->tid == b->thread->tid;
    return is_one_thread && a->birth != b->birth ? COMPARE(a->birth, b->birth)
                                                 : compare_thread_contents(profile, a->thread, b->thread);
}

static void finish_tracks(struct tracks *tracks, const struct profile *profile)
{
    vector_keep_if(track, &tracks->list, track->rows.count || track->markers.count);
    for_each (track, &tracks->list) {
        track->death = track->death ? track->death : STILL_ALIVE;
        for_each (marker, &track->markers)
            tracks->end = MAX(tracks->end, marker->end);
        if (track->rows.count) {
            const struct track_row *last = vector_last(&track->rows);
            tracks->end = MAX(tracks->end, last->time + last->duration);
            track->death = MAX(track->death, last->time);
        }
    }
    if (tracks->list.count)
        qsort_r(tracks->list.items, tracks->list.count, sizeof *tracks->list.items, compare_tracks, (void *)profile);
}

// The mean of the samples that are not of time off the CPU.
static uint64_t find_interval(const struct tracks *tracks, const struct profile *profile)
{
    uint64_t duration = 0, count = 0;
    for_each (track, &tracks->list) {
        for_each (row, &track->rows) {
            bool counts = profile->events.items[row->event].kind != EVENT_OFF_CPU;
            duration += counts ? row->duration : 0;
            count += counts ? row->amount.count : 0;
        }
    }
    return count && duration >= count ? duration / count : USUAL_INTERVAL;
}

void tracks_build(struct tracks *tracks, const struct profile *profile, unsigned division)
{
    *tracks = (struct tracks){0};
    struct tracks_builder builder = {tracks, profile, allocate(profile->threads.count, sizeof(uint32_t)), {0}};
    divide_threads(&builder, division);
    add_lifetimes(&builder);
    add_markers(&builder);
    add_timed_rows(&builder);
    if (!tracks->has_times)
        add_untimed_rows(&builder);
    finish_tracks(tracks, profile);
    tracks->interval = find_interval(tracks, profile);
    free(builder.thread_tracks);
}

void tracks_free(struct tracks *tracks)
{
    for_each (track, &tracks->list) {
        vector_free(&track->rows);
        vector_free(&track->markers);
    }
    vector_free(&tracks->list);
    string_table_free(&tracks->labels);
}

size_t heaviest_track(const struct tracks *tracks)
{
    size_t heaviest = 0;
    for (size_t i = 1; i < tracks->list.count; i++)
        if (tracks->list.items[i].amount.weight > tracks->list.items[heaviest].amount.weight)
            heaviest = i;
    return heaviest;
}
