// Measures how far a profile can be trusted: how many of its stacks are complete, and how many of its frames have
// names.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct quality {
    struct amount all;    // only its weight includes the time that was not sampled
    uint64_t not_sampled; // that weight
    uint64_t ends[STACK_END_COUNT];
    uint64_t complete, truncated, broken; // sums of those; `complete` includes the joined
    uint64_t frames, named_frames;        // each frame of each sample counts
    uint64_t missing_callers;
};

struct quality profile_quality(const struct profile *profile);

// Returns a view of the profile whose counts of samples are microseconds. All weights must be nanoseconds. The caller
// frees it with profile_subset_free().
struct profile profile_counting_microseconds(const struct profile *profile);

// One wait can outweigh all other samples together, so counts of samples then mislead.
// If the shown events include times off the CPU, makes such a view in `view`, replaces `quality` with the view's and
// returns the view. Otherwise it returns `profile`. The caller zeroes `view` before, and frees it in either case.
const struct profile *judge_by_time(const struct profile *profile, struct profile *view, struct quality *quality);

// Appends text such as "98.5% of stacks complete, 100% of frames named".
void add_quality_summary(text_buffer *text, const struct quality *quality);

// Appends one printable line: the events, the number of samples, their weight, and the quality summary.
void add_profile_summary(text_buffer *text, const struct profile *profile, const struct quality *quality);

// Returns whether shares among `count` of the profile's samples of running time are mostly chance. Traces and waits
// are measured rather than sampled, and other events may be counted one by one, so a few of those are not too few.
bool has_too_few_samples(const struct profile *profile, uint64_t count);
