#include "analysis/wakers.h"

enum { MOST_HOPS = 3 };

// The time for which a waker ran is exact, but most of its runs are too short to have a sample. So all its runs above
// one stack are laid end to end, and are shared out among the samples that fell into any of them.
struct run_pool {
    uint32_t below; // the stack, up to the waker's marker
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

struct waker_walk {
    struct wait_output output;
    const thread_histories *histories;
    const struct chosen_wait *chosen;
    bool fills_pools; // The first round only does that.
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

static void end_walk(struct waker_walk *walk)
{
    for_each (pool, &walk->pools)
        vector_free(&pool->samples);
    table_free(&walk->pools);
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

static void add_piece(const struct waker_walk *walk, uint32_t stack, uint64_t start, uint64_t end)
{
    if (walk->fills_pools || start >= end)
        return;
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
        add_piece(walk, graft_stack(walk, pool->below, sample->stack), start, start + length);
        start += length;
        pool->shared_time += length;
        if (length == due) {
            pool->shared_weight = weight;
            pool->next++;
        }
    }
    if (start < end)
        add_piece(walk, push_marker(walk, pool->below, walk->running), start, end);
}

static void follow_run(struct waker_walk *walk, const struct thread_history *history, uint32_t below, uint64_t start,
                       uint64_t end)
{
    if (start >= end)
        return;
    struct run_pool *pool = table_entry(&walk->pools, &below);
    if (walk->fills_pools)
        fill_pool(pool, history, start, end);
    else
        draw_from_pool(walk, pool, start, end);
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
    const struct thread_wait *waits = history->waits.items;
    size_t count = history->waits.count;
    for (size_t i = count_up_to(waits, count, sizeof *waits, time); i < count && waits[i].start < until; i++) {
        uint64_t from = MAX(waits[i].start, time), to = MIN(MAX(waits[i].end, from), until);
        follow_run(walk, history, stack, time, from);
        follow_wait(walk, &waits[i], graft_stack(walk, stack, waits[i].stack), from, to, hops + 1);
        time = to;
    }
    follow_run(walk, history, stack, time, until);
}

void add_waits_with_wakers(struct wait_output output, const chosen_waits *waits, const thread_histories *histories)
{
    CLEANUP(end_walk) struct waker_walk walk = begin_walk(output);
    walk.histories = histories;
    for (int round = 0; round < 2; round++) {
        walk.fills_pools = round == 0;
        for_each (chosen, waits) {
            walk.chosen = chosen;
            follow_wait(&walk, chosen->wait, chosen->wait->stack, chosen->start, chosen->end, 0);
        }
    }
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
