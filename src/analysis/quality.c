#include "analysis/quality.h"

#include "analysis/labels.h"
#include "analysis/subset.h"

struct frame_counts {
    uint32_t all, named;
};

static bool is_not_sampled(const struct profile *profile, uint32_t stack)
{
    const struct frame *frame = stack == EMPTY_STACK ? NULL : profile_top_frame(profile, stack);
    return frame && frame->kind == FRAME_MARKER && equal_strings(profile_text(profile, frame->name), NOT_SAMPLED_NAME);
}

struct quality profile_quality(const struct profile *profile)
{
    struct quality quality = {0};
    const struct stack_tree *tree = &profile->stacks;
    AUTO_FREE struct frame_counts *counts = allocate(tree->nodes.count, sizeof *counts);
    for (uint32_t stack = 1; stack < tree->nodes.count; stack++) {
        const struct frame *frame = profile_top_frame(profile, stack);
        struct frame_counts below = counts[stack_at(tree, stack).caller];
        bool is_code = frame->kind != FRAME_MARKER;
        counts[stack] = (struct frame_counts){below.all + is_code, below.named + (is_code && !frame->unnamed)};
    }
    unsigned __int128 frames = 0, named_frames = 0;
    for_each (sample, &profile->samples) {
        uint64_t count = sample->amount.count;
        if (is_not_sampled(profile, sample->key.stack)) {
            quality.all.weight += sample->amount.weight;
            quality.not_sampled += sample->amount.weight;
            continue;
        }
        amount_add(&quality.all, sample->amount);
        quality.ends[sample->key.end] += count;
        frames += (unsigned __int128)count * counts[sample->key.stack].all;
        named_frames += (unsigned __int128)count * counts[sample->key.stack].named;
        quality.missing_callers += sample->key.misses_caller ? count : 0;
    }
    // Folded stacks may count nanoseconds, and then their frames are too many for 64 bits.
    unsigned __int128 scale = (frames >> 64) + 1;
    quality.frames = (uint64_t)(frames / scale);
    quality.named_frames = (uint64_t)(named_frames / scale);
    quality.complete = quality.ends[STACK_COMPLETE] + quality.ends[STACK_JOINED];
    quality.truncated = quality.ends[STACK_COPY_ENDED] + quality.ends[STACK_COPY_STOPPED] +
                        quality.ends[STACK_TOO_DEEP] + quality.ends[STACK_TRACE_BEGAN];
    quality.broken = quality.ends[STACK_BROKEN_CHAIN] + quality.ends[STACK_BROKEN_UNWIND];
    return quality;
}

bool has_too_few_samples(const struct profile *profile, uint64_t count)
{
    enum { FEWEST_SAMPLES = 25 }; // With these, a share of a half is known to 20 points either way, 19 times in 20.
    if (count >= FEWEST_SAMPLES || profile->trace.is_exact)
        return false;
    for_each (event, &profile->events)
        if (event->shown && event->kind != EVENT_ON_CPU)
            return false;
    return true;
}

static bool is_weighed_with_waits(const struct profile *profile)
{
    for_each (event, &profile->events)
        if (event->shown && event->kind == EVENT_OFF_CPU)
            return profile->unit.kind == UNIT_NANOSECONDS && !profile->trace.is_exact;
    return false;
}

struct profile profile_counting_microseconds(const struct profile *profile)
{
    struct profile view = profile_without_samples(profile);
    uint64_t samples = 0, microseconds = 0;
    for_each (sample, &profile->samples) {
        struct sample copy = *sample;
        samples += copy.amount.count;
        microseconds += copy.amount.count = MAX(copy.amount.weight / 1000, 1);
        profile_add_sample(&view, copy);
    }
    // Nothing is known of a lost sample, so it stands for an average one.
    view.lost_samples *= MAX(microseconds / MAX(samples, 1), 1);
    view.throttles *= MAX(microseconds / MAX(samples, 1), 1);
    return view;
}

const struct profile *judge_by_time(const struct profile *profile, struct profile *view, struct quality *quality)
{
    if (!is_weighed_with_waits(profile))
        return profile;
    *view = profile_counting_microseconds(profile);
    *quality = profile_quality(view);
    return view;
}

void add_quality_summary(text_buffer *text, const struct quality *quality)
{
    uint64_t count = quality->all.count, joined = quality->ends[STACK_JOINED],
             unverified = quality->ends[STACK_UNVERIFIED];
    if (!count && quality->not_sampled) {
        text_add(text, "no stacks");
        return;
    }
    if (quality->ends[STACK_ABSENT] == count)
        text_add(text, "no call graphs");
    else if (unverified == count)
        text_add(text, "no stack can be checked");
    else
        text_format(text, "%s of stacks complete", as_percentage(quality->complete, count).text);
    if (joined)
        text_format(text, " (%s by joining)", as_percentage(joined, count).text);
    if (unverified * 100 > count && unverified < count)
        text_format(text, " (%s cannot be checked)", as_percentage(unverified, count).text);
    text_format(text, ", %s of frames named", as_percentage(quality->named_frames, quality->frames).text);
}

void add_profile_summary(text_buffer *text, const struct profile *profile, const struct quality *quality)
{
    enum { EVENTS_NAMED = 3 };
    text_format(text, "%s %s%s of ", with_commas(quality->all.count).text,
                profile->trace.is_exact ? "instruction" : "sample", plural(quality->all.count));
    size_t count = 0;
    uint32_t frequency = 0;
    for_each (event, &profile->events) {
        bool is_repeated = false; // at another frequency
        for (const struct event *earlier = profile->events.items; earlier < event && count <= EVENTS_NAMED; earlier++)
            is_repeated |= earlier->shown && earlier->key.name == event->key.name;
        frequency = event->shown && is_repeated ? 0 : frequency;
        if (!event->shown || is_repeated || count++ >= EVENTS_NAMED)
            continue;
        text_add(text, count > 1 ? ", " : "");
        text_add_printable(text, profile_text(profile, event->key.name));
        frequency = event->key.frequency;
    }
    if (count > EVENTS_NAMED)
        text_format(text, " and %zu more", count - EVENTS_NAMED);
    else if (count == 1 && frequency)
        text_format(text, " at %s Hz", with_commas(frequency).text);
    if (profile->unit.kind != (profile->trace.is_exact ? UNIT_INSTRUCTIONS : UNIT_SAMPLES)) {
        text_add(text, ", ");
        add_weight(text, profile, quality->all.weight);
        text_add(text, " in all");
    }
    if (quality->not_sampled)
        text_format(text, ", %s of it not sampled", as_percentage(quality->not_sampled, quality->all.weight).text);
    if (profile->lost_samples)
        text_format(text, ", %s lost", with_commas(profile->lost_samples).text);
    if (profile->may_be_empty && !quality->all.count)
        return;
    text_add(text, "; ");
    CLEANUP(profile_subset_free) struct profile view = {0};
    struct quality shares = *quality;
    judge_by_time(profile, &view, &shares);
    add_quality_summary(text, &shares);
}
