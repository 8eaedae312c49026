#include "pt/steps.h"

static bool tells_time(const struct pt_step *step)
{
    return step->kind >= STEP_TICK && step->time;
}

// Returns the mean nanoseconds per instruction between ticks that no pause separates, or 0 if there are none.
static double usual_pace(const struct pt_path *path)
{
    uint64_t time = 0, instructions = 0;
    const struct pt_step *last = NULL;
    for_each (step, &path->steps) {
        if (!tells_time(step))
            continue;
        if (last && step->kind == STEP_TICK && step->time > last->time) {
            time += step->time - last->time;
            instructions += step->instructions - last->instructions;
        }
        last = step->kind == STEP_LIMIT ? NULL : step;
    }
    return instructions ? (double)time / (double)instructions : 0;
}

struct timer {
    uint64_t time, instructions; // at the last step that told the time
    double pace;
};

// The instructions before a pause are followed by no tick. They get the usual pace, as far as the limit allows.
static uint64_t time_at_limit(struct timer *timer, const struct pt_step *limit)
{
    uint64_t count = limit->instructions - timer->instructions;
    double pace = timer->pace > 0 ? timer->pace : limit->time == UINT64_MAX ? 0 : 1;
    double estimate = pace * (double)count;
    uint64_t room = limit->time - MIN(limit->time, timer->time);
    return timer->time + (estimate < (double)room ? (uint64_t)estimate : room);
}

uint64_t time_steps(struct pt_path *path, bool keeps_ticks)
{
    struct timer timer = {.pace = path->needs_pace ? usual_pace(path) : 0};
    struct pt_step *kept = path->steps.items, *untimed = kept;
    uint64_t intervals = 0;
    for_each (step, &path->steps) {
        if (step->kind < STEP_TICK)
            *kept++ = *step;
        if (!tells_time(step))
            continue;
        struct pt_step tick = *step;
        tick.time = tick.kind != STEP_LIMIT ? MAX(tick.time, timer.time) : timer.time ? time_at_limit(&timer, step) : 0;
        uint64_t count = tick.instructions - timer.instructions;
        timer.time = timer.time ? timer.time : tick.time;
        double pace = count && untimed < kept ? (double)(tick.time - timer.time) / (double)count : 0;
        for (; untimed < kept; untimed++) {
            uint64_t done = untimed->instructions - timer.instructions;
            untimed->time =
                count && done >= count ? tick.time : timer.time + (uint64_t)(int64_t)(pace * (double)(int64_t)done);
        }
        if (keeps_ticks && tick.kind == STEP_TICK)
            *kept++ = tick;
        untimed = kept;
        intervals += count > 0;
        timer.time = tick.time;
        timer.instructions = tick.instructions;
    }
    for (; untimed < kept; untimed++)
        untimed->time = timer.time;
    path->steps.count = (size_t)(kept - path->steps.items);
    return intervals;
}
