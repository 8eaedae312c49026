#include "analysis/wakers.h"

enum { MOST_HOPS = 3 };

// A thousand idle threads may each wait through all that one waker does. To keep the work in proportion to the input,
// the detail is lowered until the walk fits into this many steps.
enum { LEAST_STEPS = 1 << 20, STEPS_PER_EVENT = 8, MOST_DETAIL = 1 << 16, LEAST_DETAIL = 64 };

// The time for which a waker ran is exact, but most of its runs are too short to have a sample. So all its runs above
// one stack are laid end to end, and are shared out among the samples that fell into any of them.
struct run_pool {
    struct pool_key {
        uint32_t below; // the stack, up to the waker's marker
        uint32_t factor;
    } key;
    VECTOR(const struct running_sample *) samples;
    uint64_t time, weight;
    // How far the sharing has come.
    size_t next;
    uint64_t shared_time, shared_weight;
};

struct graft {
    struct graft_key {
        uint32_t below, stack;
    } key;
    uint32_t result;
};

// A part of a slice of time, which stands for all of it.
struct stretch {
    uint64_t part_start, part_length, slice_start, slice_length;
    uint32_t factor; // roughly the ratio of the lengths; 0 while nothing is stretched
};

struct waker_walk {
    struct wait_output output;
    const thread_histories *histories;
    const struct chosen_wait *chosen;
    bool fills_pools; // The first round only does that.
    uint64_t detail;  // A wait that spans more of its waker's events than this is sampled.
    uint64_t steps, most_steps;
    struct stretch stretch;
    bool has_sampled;
    TABLE(struct run_pool) pools;
    TABLE(struct graft) grafts;
    index_vector frames;
    uint32_t truncated, cut, running, queued; // markers
};

void thread_histories_free(thread_histories *histories)
{
    for_each (history, histories) {
        vector_free(&history->waits);
        vector_free(&history->samples);
    }
    table_free(histories);
}

static struct waker_walk begin_walk(struct wait_output output)
{
    return (struct waker_walk){
        .output = output,
        .truncated = profile_marker(output.profile, TRUNCATED_NAME),
        .cut = profile_marker(output.profile, "[callers unknown]"),
        .running = profile_marker(output.profile, "[running]"),
        .queued = profile_marker(output.profile, "[waiting for a CPU]"),
    };
}

static void free_pools(struct waker_walk *walk)
{
    for_each (pool, &walk->pools)
        vector_free(&pool->samples);
    table_free(&walk->pools);
}

static void end_walk(struct waker_walk *walk)
{
    free_pools(walk);
    table_free(&walk->grafts);
    vector_free(&walk->frames);
}

static uint32_t push_marker(const struct waker_walk *walk, uint32_t stack, uint32_t marker)
{
    return marker == NONE ? stack : stack_push(&walk->output.profile->stacks, stack, marker);
}

// Returns `below` with the frames of `stack` on top. [truncated] belongs only at a root, so it gets another name.
static uint32_t graft_stack(struct waker_walk *walk, uint32_t below, uint32_t stack)
{
    struct stack_tree *tree = &walk->output.profile->stacks;
    struct graft *graft = table_entry(&walk->grafts, (&(struct graft_key){below, stack}));
    if (graft->result)
        return graft->result;
    stack_frames(tree, stack, &walk->frames);
    for (size_t i = walk->frames.count; i-- > 0;)
        below = stack_push(tree, below, walk->frames.items[i] == walk->truncated ? walk->cut : walk->frames.items[i]);
    return graft->result = below;
}

static uint64_t stretch_time(const struct stretch *stretch, uint64_t time)
{
    if (!stretch->factor)
        return time;
    unsigned __int128 offset = time - stretch->part_start;
    return stretch->slice_start + (uint64_t)(offset * stretch->slice_length / stretch->part_length);
}

static void add_piece(const struct waker_walk *walk, uint32_t stack, uint64_t start, uint64_t end)
{
    if (walk->fills_pools || start >= end)
        return;
    start = stretch_time(&walk->stretch, start);
    end = stretch_time(&walk->stretch, end);
    struct wait_output output = walk->output;
    const struct thread_wait *wait = walk->chosen->wait;
    struct sample_key key = {stack, walk->chosen->thread, output.event, wait->stack_end, false};
    profile_add_sample(output.profile, (struct sample){key, {end - start, 1}});
    if (output.keeps_times)
        vector_push(&output.profile->timeline.samples,
                    (struct timed_sample){start, end - start, stack, key.thread, wait->cpu, key.event, .end = key.end});
}

static void fill_pool(struct run_pool *pool, const struct thread_history *history, uint64_t start, uint64_t end)
{
    const struct running_sample *samples = history->samples.items;
    size_t count = history->samples.count;
    pool->time += end - start;
    for (size_t i = count_below(samples, count, sizeof *samples, start); i < count && samples[i].time < end; i++) {
        vector_push(&pool->samples, &samples[i]);
        pool->weight += samples[i].weight;
    }
}

static void draw_from_pool(struct waker_walk *walk, struct run_pool *pool, uint64_t start, uint64_t end)
{
    while (start < end && pool->weight && pool->next < pool->samples.count) {
        const struct running_sample *sample = pool->samples.items[pool->next];
        uint64_t weight = pool->shared_weight + sample->weight;
        uint64_t due = (uint64_t)((unsigned __int128)pool->time * weight / pool->weight) - pool->shared_time;
        uint64_t length = MIN(due, end - start);
        add_piece(walk, graft_stack(walk, pool->key.below, sample->stack), start, start + length);
        start += length;
        pool->shared_time += length;
        if (length == due) {
            pool->shared_weight = weight;
            pool->next++;
        }
    }
    if (start < end)
        add_piece(walk, push_marker(walk, pool->key.below, walk->running), start, end);
}

static void follow_run(struct waker_walk *walk, const struct thread_history *history, uint32_t below, uint64_t start,
                       uint64_t end)
{
    if (start >= end)
        return;
    struct run_pool *pool = table_entry(&walk->pools, (&(struct pool_key){below, walk->stretch.factor}));
    size_t known = pool->samples.count;
    if (walk->fills_pools)
        fill_pool(pool, history, start, end);
    else
        draw_from_pool(walk, pool, start, end);
    walk->steps += pool->samples.count - known;
}

static bool is_over_budget(const struct waker_walk *walk)
{
    return walk->steps > walk->most_steps;
}

static void follow_wait(struct waker_walk *walk, const struct thread_wait *wait, uint32_t stack, uint64_t start,
                        uint64_t end, unsigned hops);

// Puts what a waker did from `time` to `until` on top of `stack`.
// NOLINTNEXTLINE(misc-no-recursion): it goes MOST_HOPS deep.
static void follow_waker(struct waker_walk *walk, const struct thread_history *history, uint32_t stack, uint64_t time,
                         uint64_t until, unsigned hops)
{
    const struct thread_wait *waits = history->waits.items;
    size_t count = history->waits.count;
    for (size_t i = count_up_to(waits, count, sizeof *waits, time);
         i < count && waits[i].start < until && !is_over_budget(walk); i++) {
        uint64_t from = MAX(waits[i].start, time), to = MIN(MAX(waits[i].end, from), until);
        follow_run(walk, history, stack, time, from);
        follow_wait(walk, &waits[i], graft_stack(walk, stack, waits[i].stack), from, to, hops + 1);
        walk->steps++;
        time = to;
    }
    follow_run(walk, history, stack, time, until);
}

static uint64_t count_events(const struct thread_history *history, uint64_t time)
{
    return count_below(history->waits.items, history->waits.count, sizeof *history->waits.items, time) +
           count_below(history->samples.items, history->samples.count, sizeof *history->samples.items, time);
}

// Where the waker did too much to follow it all, the time is cut into slices, and a part of each stands for the whole
// slice. That part's place varies, lest it keep step with a loop. Returns false if there is no need for that.
// NOLINTNEXTLINE(misc-no-recursion): it goes MOST_HOPS deep.
static bool sample_waker(struct waker_walk *walk, const struct thread_history *history, uint32_t stack, uint64_t time,
                         uint64_t until, unsigned hops)
{
    if (walk->detail == UINT64_MAX || walk->stretch.factor)
        return false;
    uint64_t events = count_events(history, until) - count_events(history, time), slices = walk->detail / 2;
    uint32_t factor = (uint32_t)MIN(events / slices, UINT32_MAX);
    uint64_t part = factor > 1 ? (until - time) / slices / factor : 0;
    if (!part)
        return false;
    for (; slices; slices--) {
        uint64_t seed[] = {time, walk->chosen->wait->tid}, length = (until - time) / slices;
        uint64_t from = time + ((uint64_t)hash_key(seed, sizeof seed) * factor >> 32) * part;
        walk->stretch = (struct stretch){from, part, time, length, factor};
        follow_waker(walk, history, stack, from, from + part, hops);
        time += length;
    }
    walk->stretch.factor = 0;
    return walk->has_sampled = true;
}

// Covers the part of a wait from `start` to `end`. `stack` ends with the wait's own frames.
// NOLINTNEXTLINE(misc-no-recursion): it goes MOST_HOPS deep.
static void follow_wait(struct waker_walk *walk, const struct thread_wait *wait, uint32_t stack, uint64_t start,
                        uint64_t end, unsigned hops)
{
    // An address would split the graph into a tower for each lock on the heap.
    stack = push_marker(walk, stack, wait->lock_has_name ? wait->lock : NONE);
    uint64_t woken = MIN(MAX(wait->woken, start), end);
    if (woken < end)
        add_piece(walk, push_marker(walk, stack, walk->queued), woken, end);
    if (hops == MOST_HOPS) {
        add_piece(walk, stack, start, woken);
        return;
    }
    stack = push_marker(walk, stack, wait->waker_marker);
    uint32_t number = table_find(walk->histories, &wait->waker);
    uint64_t until = number == NONE ? start : MIN(MAX(wait->waker_known_until, start), woken);
    uint64_t time = MIN(MAX(wait->waker_known_from, start), until);
    add_piece(walk, stack, start, time);
    add_piece(walk, stack, until, woken);
    if (time == until)
        return;
    const struct thread_history *history = &walk->histories->items[number];
    if (!sample_waker(walk, history, stack, time, until, hops))
        follow_waker(walk, history, stack, time, until, hops);
}

static void follow_waits(struct waker_walk *walk, const chosen_waits *waits)
{
    for (size_t i = 0; i < waits->count && !is_over_budget(walk); i++) {
        const struct chosen_wait *chosen = walk->chosen = &waits->items[i];
        follow_wait(walk, chosen->wait, chosen->wait->stack, chosen->start, chosen->end, 0);
    }
}

bool add_waits_with_wakers(struct wait_output output, const chosen_waits *waits, const thread_histories *histories)
{
    CLEANUP(end_walk) struct waker_walk walk = begin_walk(output);
    walk.histories = histories;
    walk.most_steps = LEAST_STEPS;
    for_each (history, histories)
        walk.most_steps += STEPS_PER_EVENT * (history->waits.count + history->samples.count);
    walk.fills_pools = true;
    walk.detail = UINT64_MAX;
    follow_waits(&walk, waits);
    while (is_over_budget(&walk)) {
        free_pools(&walk);
        walk.steps = 0;
        walk.detail = MIN(walk.detail / 4, MOST_DETAIL);
        walk.most_steps = walk.detail > LEAST_DETAIL ? walk.most_steps : UINT64_MAX;
        follow_waits(&walk, waits);
    }
    walk.fills_pools = false;
    walk.most_steps = UINT64_MAX;
    follow_waits(&walk, waits);
    return !walk.has_sampled;
}

void add_waits_with_locks(struct wait_output output, const chosen_waits *waits)
{
    CLEANUP(end_walk) struct waker_walk walk = begin_walk(output);
    for_each (chosen, waits) {
        const struct thread_wait *wait = chosen->wait;
        if (wait->lock == NONE)
            continue;
        walk.chosen = chosen;
        uint32_t stack = push_marker(&walk, push_marker(&walk, wait->stack, wait->lock), wait->waker_marker);
        add_piece(&walk, graft_stack(&walk, stack, wait->waking_stack), chosen->start, chosen->end);
    }
}
