#include "pt/flow_state.h"

// How long before __switch_to the kernel may record a switch, by the trace's clock.
enum { SWITCH_LAG = 4000 };

// `kind` is STEP_PAUSE or STEP_GAP.
static void stop_following(struct flow *flow, enum step_kind kind, uint64_t address)
{
    const struct path *path = flow->walk->path;
    const struct step *last = vector_last(&path->steps);
    flow->walk->path->needs_pace |= last->kind != STEP_TICK || last->instructions != flow->walk->instructions;
    add_timed_step(flow, STEP_LIMIT, flow->untold ? flow->time : 0);
    flow->open_limit = flow->untold ? 0 : flow->walk->path->steps.count;
    add_step(flow->walk, kind, address, (struct place){0});
    flow->walk->bits = NO_BITS;
}

static uint64_t thread_in_turn(const struct flow *flow)
{
    const struct turn *turn = &flow->stream->turns.items[flow->turn];
    return (uint64_t)turn->pid << 32 | turn->tid;
}

static void add_thread(struct flow *flow, enum step_kind kind)
{
    add_step(flow->walk, kind, thread_in_turn(flow), (struct place){0});
}

void set_checkpoint(struct flow *flow)
{
    const struct walk *walk = flow->walk;
    flow->checkpoint = (struct checkpoint){
        walk->path->steps.count, walk->path->strides.count, walk->instructions, flow->time, flow->turn, flow->state};
}

void go_back(struct flow *flow)
{
    struct checkpoint checkpoint = flow->checkpoint;
    flow->walk->path->steps.count = checkpoint.steps;
    flow->walk->path->strides.count = checkpoint.strides;
    flow->walk->instructions = checkpoint.instructions;
    flow->time = checkpoint.time;
    flow->turn = checkpoint.turn;
    flow->state = checkpoint.state;
    flow->untold = 0;
    flow->open_limit = 0;
}

void lose_track(struct flow *flow)
{
    if (flow->state == FLOW_FOLLOWING) {
        stop_following(flow, STEP_GAP, 0);
    } else if (flow->state == FLOW_PAUSED) {
        tick(flow, 0);
        flow->turn = turn_at(flow->stream, flow->time);
        add_thread(flow, STEP_LIKELY_THREAD);
        add_step(flow->walk, STEP_GAP, 0, (struct place){0});
    }
    flow->state = FLOW_LOST;
    flow->fup = FUP_NONE;
    flow->walk->call_count = 0;
}

// Every thread that had the CPU in the gap has lost its stack, and its share of the time.
static void close_gap(struct flow *flow)
{
    const struct turn *turns = flow->stream->turns.items;
    for (size_t last = flow->state == FLOW_LOST ? turn_at(flow->stream, flow->time) : flow->turn;;) {
        if (!flow->hides_gap)
            add_timed_step(flow, STEP_CLOCK, MIN(flow->time, turns[flow->turn].end));
        add_step(flow->walk, STEP_PAUSE, 0, (struct place){0});
        if (flow->turn >= last || turns[flow->turn + 1].start > flow->time)
            break;
        add_timed_step(flow, STEP_CLOCK, turns[++flow->turn].start);
        add_thread(flow, STEP_LIKELY_THREAD);
        add_step(flow->walk, STEP_GAP, 0, (struct place){0});
    }
    flow->hides_gap = false;
}

void pause_flow(struct flow *flow, uint64_t address)
{
    if (flow->state == FLOW_FOLLOWING) {
        tick(flow, 0);
        stop_following(flow, STEP_PAUSE, address);
    } else if (flow->state != FLOW_PAUSED) {
        close_gap(flow);
    }
    flow->state = FLOW_PAUSED;
    flow->fup = FUP_NONE;
}

bool note_if_missing(struct flow *flow, const struct block *block)
{
    if (block->ending == ENDING_MISSING)
        table_entry(&flow->counts->troubles, &block->place.function)->is_missing = true;
    return block->ending == ENDING_MISSING;
}

void enter_thread(struct flow *flow)
{
    block_cache_enter(&flow->walk->cache, flow->stream->turns.items[flow->turn].pid, flow->time, flow->is_64_bit);
    block_cache_follow_pokes(&flow->walk->cache, flow->time);
}

void resume_flow(struct flow *flow, uint64_t address)
{
    struct walk *walk = flow->walk;
    bool was_blind = flow->state == FLOW_BLIND;
    pause_flow(flow, 0);
    tick(flow, 0);
    size_t turn = turn_at(flow->stream, flow->time);
    // The idle task has no user code, so the clock must lag.
    bool is_late =
        !flow->stream->turns.items[turn].tid && !is_kernel_address(address) && turn + 1 < flow->stream->turns.count;
    flow->turn = turn + is_late;
    enter_thread(flow);
    add_thread(flow, STEP_THREAD);
    walk->block = block_at(&walk->cache, address);
    flow->state = note_if_missing(flow, walk->block) ? FLOW_BLIND : FLOW_FOLLOWING;
    add_step(walk, flow->state == FLOW_BLIND ? STEP_GAP : STEP_RESUME, address, walk->block->place);
    // A pause in which the clock did not move is no reason to stop spreading time evenly.
    if (flow->state == FLOW_FOLLOWING && flow->open_limit &&
        walk->path->steps.items[flow->open_limit].kind == STEP_PAUSE)
        flow->open_limit = 0;
    flow->counts->gaps[GAP_NO_CODE] += flow->state == FLOW_BLIND && !was_blind;
    walk->call_count = flow->state == FLOW_BLIND ? 0 : walk->call_count;
    set_checkpoint(flow);
}

bool give_up(struct flow *flow)
{
    struct walk *walk = flow->walk;
    if (!note_if_missing(flow, walk->block)) {
        table_entry(&flow->counts->troubles, &walk->block->place.function)->mismatches++;
        return false;
    }
    flow->counts->gaps[GAP_NO_CODE]++;
    stop_following(flow, STEP_GAP, 0);
    flow->state = FLOW_BLIND;
    walk->call_count = 0;
    set_checkpoint(flow);
    return true;
}

void follow_switches(struct flow *flow, size_t first_step)
{
    struct path *path = flow->walk->path;
    for (size_t i = first_step; i < path->steps.count; i++) {
        struct step entry = path->steps.items[i];
        if (!(entry.traits & TRAIT_SWITCH && entry.traits & TRAIT_START) || entry.kind == STEP_RESUME ||
            flow->turn >= turn_at(flow->stream, flow->time + SWITCH_LAG))
            continue;
        flow->turn = MAX(flow->turn + 1, turn_at(flow->stream, flow->time - MIN(flow->time, SWITCH_LAG)));
        enter_thread(flow);
        uint64_t address = function_location(flow->walk->cache.code, entry.function).address;
        const struct step parting[] = {
            make_step(STEP_PAUSE, address, entry.instructions, (struct place){0}),
            make_step(STEP_THREAD, thread_in_turn(flow), entry.instructions, (struct place){0}),
            make_step(STEP_RESUME, address, entry.instructions, place_of_step(&entry)),
        };
        vector_reserve(&path->steps, COUNT_OF(parting));
        struct step *rest = &path->steps.items[i + 1];
        memmove(rest + COUNT_OF(parting), rest, (path->steps.count - i - 1) * sizeof *rest);
        memcpy(rest, parting, sizeof parting);
        path->steps.count += COUNT_OF(parting);
    }
}
