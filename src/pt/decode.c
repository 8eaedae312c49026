#include "pt/decode.h"

#include "pt/flow.h"
#include "pt/replay.h"

// One thread replays what all others follow, and cannot keep up with more.
enum { MOST_FOLLOWERS = 8, SEGMENTS_PER_FOLLOWER = 8 };

// While one batch of segments is followed, the one before is replayed.
struct decoding {
    const segment_vector *segments;
    struct pt_follower *followers;
    struct pt_replay replay;
    struct pt_path *paths; // for two batches
    size_t batch_size, batch_start;
};

static void do_task(void *context, size_t index, unsigned worker)
{
    struct decoding *decoding = context;
    const struct pt_segment *segments = decoding->segments->items;
    size_t start = decoding->batch_start, size = decoding->batch_size, count = decoding->segments->count;
    if (index > 0) {
        size_t number = start + index - 1;
        follow_segment(&decoding->followers[worker], &segments[number], &decoding->paths[number % (2 * size)]);
        return;
    }
    for (size_t number = start - MIN(start, size); number < MIN(start, count); number++)
        replay_segment(&decoding->replay, &segments[number], &decoding->paths[number % (2 * size)]);
}

static void add_counts(struct flow_counts *sum, const struct flow_counts *counts)
{
    for (size_t i = 0; i < GAP_CAUSE_COUNT; i++)
        sum->gaps[i] += counts->gaps[i];
    sum->checks += counts->checks;
    sum->intervals += counts->intervals;
    sum->has_mtc |= counts->has_mtc;
    sum->has_cyc |= counts->has_cyc;
    for_each (problem, &counts->problems) {
        struct decode_problem *known = table_entry(&sum->problems, &problem->function);
        known->is_missing |= problem->is_missing;
        known->mismatches += problem->mismatches;
    }
}

bool pt_decode(struct traced_code *code, const segment_vector *segments, const struct pt_request *request,
               struct pt_result *result, struct error *error)
{
    AUTO_FREE struct x86_decoder *decoder = x86_decoder_open("decoding Intel PT", error);
    if (!decoder)
        return false;
    unsigned jobs = MIN(request->jobs, MOST_FOLLOWERS);
    struct decoding decoding = {segments, allocate(jobs, sizeof *decoding.followers),
                                .batch_size = (size_t)jobs * SEGMENTS_PER_FOLLOWER};
    decoding.paths = allocate(2 * decoding.batch_size, sizeof *decoding.paths);
    replay_init(&decoding.replay, code, decoder, request, result);
    bool samples = request->sampling.kind != SAMPLING_NONE;
    for (struct pt_follower *follower = decoding.followers; follower < decoding.followers + jobs; follower++) {
        block_cache_init(&follower->walk.cache, code, decoder);
        follower->walk.compresses_returns = code->trace->compresses_returns;
        follower->walk.keeps_runs = samples;
        follower->keeps_ticks = samples || request->first_time || request->last_time != UINT64_MAX;
    }
    for (; decoding.batch_start < segments->count + decoding.batch_size; decoding.batch_start += decoding.batch_size) {
        size_t done = MIN(decoding.batch_start, segments->count);
        parallel_for(jobs, 1 + MIN(decoding.batch_size, segments->count - done), do_task, &decoding);
        if (!progress_report(request->progress, "decoding", done, segments->count))
            break;
    }
    replay_finish(&decoding.replay);
    result->first_time = MIN(result->first_time, result->last_time);
    result->counts.gaps[GAP_LOST_DATA] = code->trace->losses;
    for (struct pt_follower *follower = decoding.followers; follower < decoding.followers + jobs; follower++) {
        add_counts(&result->counts, &follower->counts);
        block_cache_free(&follower->walk.cache);
        vector_free(&follower->buffer);
        table_free(&follower->counts.problems);
    }
    for (size_t i = 0; i < 2 * decoding.batch_size; i++)
        path_free(&decoding.paths[i]);
    free(decoding.paths);
    free(decoding.followers);
    return progress_check(request->progress, error);
}

void pt_result_free(struct pt_result *result)
{
    table_free(&result->samples);
    vector_free(&result->timed_samples);
    vector_free(&result->spans);
    call_timing_free(&result->calls);
    table_free(&result->counts.problems);
}
