// Where following a segment stands: in which thread, at what time, and whether the code can be followed at all.
#pragma once

#include "pt/flow.h"

enum flow_state {
    FLOW_FOLLOWING,
    FLOW_PAUSED, // tracing is off
    FLOW_BLIND,  // the packets are there, but not the code
    FLOW_LOST,   // packets are missing or not to be believed
};

// The last point at which the trace said where it is. Damage shows only some way past where it lies, so what was
// followed since then goes too.
struct checkpoint {
    size_t steps, strides;
    uint64_t instructions, time;
    size_t turn;
    enum flow_state state;
};

struct flow {
    struct walk *walk;
    struct flow_counts *counts;
    const struct pt_trace *trace;
    const struct stream *stream;
    struct packet_reader reader;
    enum flow_state state;
    size_t turn;
    bool is_64_bit, may_switch;
    enum {
        FUP_NONE,
        FUP_ASIDE,
        FUP_ABORT,
        FUP_INTERRUPTED,
        FUP_ABORTED
    } fup;          // what the next FUP or the last one means
    bool hides_gap; // the lost time is no loss
    struct checkpoint checkpoint;

    struct trace_clock clock;
    bool has_mtc, has_cyc;
    uint64_t time;
    unsigned untold;   // how many timing packets have come since the last tick
    size_t open_limit; // the step that waits for the next of them, plus one
};

static inline void add_timed_step(struct flow *flow, enum step_kind kind, uint64_t time)
{
    add_step(flow->walk, kind, 0, (struct place){0});
    vector_last(&flow->walk->path->steps)->time = time;
}

// The time is that of an instruction `ahead` of the walk.
static inline void tick(struct flow *flow, uint64_t ahead)
{
    if (!flow->untold)
        return;
    add_timed_step(flow, flow->state == FLOW_FOLLOWING ? STEP_TICK : STEP_CLOCK, flow->time);
    vector_last(&flow->walk->path->steps)->instructions += ahead;
    flow->untold = 0;
    flow->open_limit = 0;
}

static inline void set_limit(struct flow *flow, uint64_t time)
{
    if (flow->open_limit)
        flow->walk->path->steps.items[flow->open_limit - 1].time = time;
    flow->open_limit = 0;
}

void set_checkpoint(struct flow *flow);

// To the checkpoint.
void go_back(struct flow *flow);

// Packets are missing from here on.
void lose_track(struct flow *flow);

// `address` is where tracing should go on.
void pause_flow(struct flow *flow, uint64_t address);

// Follows the code from `address`, in the thread that has the CPU now.
void resume_flow(struct flow *flow, uint64_t address);

// Takes up the mappings that the thread has now.
void enter_thread(struct flow *flow);

bool note_if_missing(struct flow *flow, const struct block *block);

// After a walk has failed. Returns whether the packets can still be believed.
bool give_up(struct flow *flow);

// With the kernel traced, nothing but the code shows where one thread ends and the next begins.
void follow_switches(struct flow *flow, size_t first_step);
