// Decoding a whole trace: segments are followed on all cores, while one replays their steps in the order of time.
#pragma once

#include "base/progress.h"
#include "profile/profile.h"
#include "pt/flow.h"

struct sampling {
    enum sampling_kind {
        SAMPLING_NONE, // exact, by function
        SAMPLING_ALL,  // exact, by instruction
        SAMPLING_INSTRUCTIONS,
        SAMPLING_TIME,
        SAMPLING_TICKS, // only from parse_itrace()
    } kind;
    uint64_t period;
};

// Takes perf's spelling, such as "i100usg". The error says what would have been right.
bool parse_itrace(const char *text, struct sampling *sampling, struct error *error);

struct trace_request {
    struct sampling sampling;
    bool counts_traced, counts_untraced; // time
    bool weighs_instructions;            // a sample of time then weighs those since the one before
    bool times_calls, keeps_timeline;
    uint64_t min_duration; // of spans
    uint64_t first_time, last_time;
    // Gives the thread's number, or NONE to leave this stretch out.
    uint32_t (*choose_thread)(void *context, uint32_t pid, uint32_t tid, uint32_t cpu, uint64_t moment);
    void *context;
    unsigned jobs;
    const struct progress *progress;
};

// Stacks are of sites, and start with a LOCATION_ROOT. Unless the trace was sampled, a weight is nanoseconds and a
// count is instructions.
struct trace_result {
    struct resolver *resolver; // the caller's
    struct stack_tree *stacks; // likewise
    TABLE(struct sample) samples;
    VECTOR(struct timed_sample) timed_samples;
    VECTOR(struct span) spans;
    uint64_t min_duration;     // raised if there were too many spans
    bool has_too_many_samples; // for a timeline

    number_vector calls; // by function
    TABLE(struct duration_class) durations;

    uint64_t instructions, traced_time, gap_time, untraced_time; // of the whole trace, whatever was chosen
    uint64_t first_time, last_time;
    struct flow_counts counts;
};

// Initialise the first two members of the result, and free it even after a failure.
bool decode_trace(struct traced_code *code, const segment_vector *segments, const struct trace_request *request,
                  struct trace_result *result, struct error *error);
void trace_result_free(struct trace_result *result);
