#include "pt/flow.h"

// In nanoseconds. Between two packets, a running thread's clock moves less than this.
#define LONGEST_LEAP (UINT64_C(1) << 38)
#define LONGEST_RETREAT (UINT64_C(1) << 24)

// How long before __switch_to the kernel may record a switch, by the trace's clock.
enum { SWITCH_LAG = 4000 };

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

static void add_timed_step(struct flow *flow, enum step_kind kind, uint64_t time)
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

// `kind` is STEP_PAUSE or STEP_GAP.
static void stop_following(struct flow *flow, enum step_kind kind, uint64_t address)
{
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

static void set_checkpoint(struct flow *flow)
{
    const struct walk *walk = flow->walk;
    flow->checkpoint = (struct checkpoint){
        walk->path->steps.count, walk->path->strides.count, walk->instructions, flow->time, flow->turn, flow->state};
}

static void go_back(struct flow *flow)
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

static void lose_track(struct flow *flow)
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

// `address` is where tracing should go on.
static void pause_flow(struct flow *flow, uint64_t address)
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

static bool note_if_missing(struct flow *flow, const struct block *block)
{
    if (block->ending == ENDING_MISSING)
        table_entry(&flow->counts->troubles, &block->place.function)->is_missing = true;
    return block->ending == ENDING_MISSING;
}

static void enter_thread(struct flow *flow)
{
    block_cache_enter(&flow->walk->cache, flow->stream->turns.items[flow->turn].pid, flow->time, flow->is_64_bit);
    block_cache_follow_pokes(&flow->walk->cache, flow->time);
}

static void resume(struct flow *flow, uint64_t address)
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
    flow->counts->gaps[GAP_NO_CODE] += flow->state == FLOW_BLIND && !was_blind;
    walk->call_count = flow->state == FLOW_BLIND ? 0 : walk->call_count;
    set_checkpoint(flow);
}

static void skip_damage(struct flow *flow, enum gap_cause cause)
{
    flow->counts->gaps[cause]++;
    go_back(flow);
    lose_track(flow);
    set_checkpoint(flow);
    skip_to_psb(&flow->reader);
}

// After a walk has failed. Returns whether the packets can still be believed.
static bool give_up(struct flow *flow)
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

// With the kernel traced, nothing but the code shows where one thread ends and the next begins.
static void follow_switches(struct flow *flow, size_t first_step)
{
    struct path *path = flow->walk->path;
    for (size_t i = first_step; i < path->steps.count; i++) {
        struct step entry = path->steps.items[i];
        if (!(entry.traits & TRAIT_SWITCH && entry.traits & TRAIT_START) || entry.kind == STEP_RESUME ||
            flow->turn >= turn_at(flow->stream, flow->time + SWITCH_LAG))
            continue;
        flow->turn = MAX(flow->turn + 1, turn_at(flow->stream, flow->time - MIN(flow->time, SWITCH_LAG)));
        enter_thread(flow);
        uint64_t address = function_site(flow->walk->cache.code, entry.function).address;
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

static inline bool take_bits(struct flow *flow, uint64_t bits)
{
    struct walk *walk = flow->walk;
    if (flow->state != FLOW_FOLLOWING)
        return flow->state != FLOW_PAUSED;
    if (walk->bits != NO_BITS || (flow->untold && !walk_to_branch(walk, 0)))
        return give_up(flow);
    tick(flow, walk->block->instructions);
    walk->bits = join_bits(&flow->reader, bits);
    return walk_bits(walk) || give_up(flow);
}

static bool take_target(struct flow *flow, uint64_t target)
{
    struct walk *walk = flow->walk;
    bool is_interrupt = flow->fup >= FUP_INTERRUPTED, is_abort = flow->fup == FUP_ABORTED;
    flow->fup = FUP_NONE;
    if (flow->state == FLOW_FOLLOWING && !is_interrupt && !walk_to_branch(walk, 0) && !give_up(flow))
        return false;
    if (flow->state == FLOW_BLIND)
        note_if_missing(flow, block_at(&walk->cache, target));
    if (flow->state != FLOW_FOLLOWING)
        return flow->state != FLOW_PAUSED;
    tick(flow, is_interrupt ? 0 : walk->block->instructions);
    if (is_interrupt || walk->block->ending >= ENDING_FAR_CALL)
        enter_thread(flow);
    if (is_interrupt)
        walk_away(walk, target, is_abort);
    return is_interrupt || (walk_to_target(walk, target) && walk_bits(walk)) || give_up(flow);
}

static bool take_position(struct flow *flow, uint64_t address)
{
    unsigned meaning = flow->fup == FUP_ASIDE ? FUP_NONE : flow->fup == FUP_ABORT ? FUP_ABORTED : FUP_INTERRUPTED;
    if (flow->state == FLOW_FOLLOWING && !walk_to_address(flow->walk, address) && !give_up(flow))
        return false;
    meaning = flow->state == FLOW_LOST || flow->state == FLOW_PAUSED ? FUP_NONE : meaning;
    if (flow->state == FLOW_LOST || flow->state == FLOW_BLIND)
        resume(flow, address);
    flow->fup = meaning;
    return true;
}

static bool take_disable(struct flow *flow, uint64_t target)
{
    struct walk *walk = flow->walk;
    bool is_branch = flow->state == FLOW_FOLLOWING && flow->fup < FUP_INTERRUPTED;
    if (is_branch && (walk->bits != NO_BITS || !walk_to_branch(walk, target)) && !give_up(flow))
        return false;
    // Only an address filter stops tracing at a conditional branch, and then the packet says where that went.
    if (is_branch && flow->state == FLOW_FOLLOWING && walk->block->ending == ENDING_CONDITIONAL &&
        target != walk->block->target && target != walk->block->end)
        return give_up(flow);
    pause_flow(flow, flow->state != FLOW_FOLLOWING ? 0 : is_branch ? walk_out(walk) : walk->block->address);
    set_checkpoint(flow);
    return true;
}

static bool take_time(struct flow *flow, struct packet packet)
{
    if (!flow->trace->has_times || !trace_clock_take(&flow->clock, packet))
        return true;
    uint64_t time = trace_clock_time(&flow->clock);
    bool is_running = flow->state == FLOW_FOLLOWING && flow->time;
    if (is_running && time - flow->time > LONGEST_LEAP && flow->time - time > LONGEST_RETREAT)
        return false;
    flow->has_mtc |= packet.kind == PACKET_MTC;
    flow->has_cyc |= packet.kind == PACKET_CYC;
    // Two in a row show that the code up to the next branch is slow, rather than that before it.
    if (is_running && packet.kind == PACKET_MTC && flow->untold == 1 && !flow->has_cyc)
        add_timed_step(flow, STEP_TICK, flow->time);
    flow->time = time;
    flow->untold++;
    if (flow->open_limit)
        flow->walk->path->steps.items[flow->open_limit - 1].time = time;
    flow->open_limit = 0;
    if (flow->trace->pokes.count && block_cache_follow_pokes(&flow->walk->cache, time) && flow->state == FLOW_FOLLOWING)
        walk_afresh(flow->walk);
    return true;
}

// Takes a packet that does not move the walk.
static bool take_state(struct flow *flow, struct packet packet)
{
    if (packet.kind >= PACKET_TSC && packet.kind <= PACKET_CBR)
        return take_time(flow, packet);
    if (packet.kind == PACKET_MODE_EXEC)
        flow->is_64_bit = packet.value & MODE_64_BIT;
    else if (packet.kind == PACKET_MODE_TSX && flow->state == FLOW_FOLLOWING)
        flow->fup = packet.value & MODE_ABORTED ? FUP_ABORT : FUP_ASIDE;
    else if (packet.kind == PACKET_ASIDE && packet.value && flow->state != FLOW_LOST)
        flow->fup = FUP_ASIDE;
    return packet.kind != PACKET_INVALID;
}

static bool is_state(enum packet_kind kind)
{
    return kind == PACKET_PAD || (kind >= PACKET_MODE_EXEC && kind <= PACKET_CBR) || kind == PACKET_PIP ||
           kind == PACKET_ASIDE;
}

// Some processors give an address after a PSB although tracing is only about to be enabled.
static bool is_about_to_enable(struct packet_reader reader)
{
    struct packet packet;
    while (is_state((packet = read_packet(&reader)).kind))
        continue;
    return packet.kind == PACKET_ENABLE;
}

// Reads what follows a PSB, which says where the processor is.
static void take_psb(struct flow *flow, bool is_last)
{
    uint64_t address = 0;
    struct packet_reader before = flow->reader;
    struct packet packet;
    for (; is_state((packet = read_packet(&flow->reader)).kind) || packet.kind == PACKET_FUP; before = flow->reader) {
        address = packet.kind == PACKET_FUP ? packet.value : address;
        if (!take_state(flow, packet))
            break;
    }
    if (packet.kind != PACKET_PSBEND) {
        flow->reader = before;
        if (packet.kind != PACKET_OVF && packet.kind != PACKET_END)
            skip_damage(flow, GAP_DAMAGE);
        return;
    }
    address = is_about_to_enable(flow->reader) ? 0 : address;
    if (flow->state == FLOW_FOLLOWING && !(address && walk_to_address(flow->walk, address)) && !give_up(flow)) {
        uint64_t time = flow->time;
        flow->counts->gaps[GAP_MISMATCH]++;
        go_back(flow);
        lose_track(flow);
        flow->time = time;
        flow->untold = 1;
    }
    flow->counts->checks += flow->state == FLOW_FOLLOWING;
    flow->walk->call_count = 0;
    flow->fup = FUP_NONE;
    if (is_last || !address)
        pause_flow(flow, address);
    else if (flow->state != FLOW_FOLLOWING)
        resume(flow, address);
    tick(flow, 0);
    set_checkpoint(flow);
}

static inline bool take_packet(struct flow *flow, struct packet packet)
{
    switch (packet.kind) {
    case PACKET_TNT:
        return take_bits(flow, packet.value);
    case PACKET_TIP:
        return take_target(flow, packet.value);
    case PACKET_FUP:
        return take_position(flow, packet.value);
    case PACKET_DISABLE:
        return take_disable(flow, packet.value);
    case PACKET_ENABLE:
        if (flow->state == FLOW_FOLLOWING)
            return false;
        resume(flow, packet.value);
        return true;
    case PACKET_OVF:
        flow->counts->gaps[GAP_OVERFLOW]++;
        lose_track(flow);
        set_checkpoint(flow);
        return true;
    default:
        return take_state(flow, packet);
    }
}

// `limit` is where the next segment's PSB lies.
static void follow_packets(struct flow *flow, const uint8_t *limit)
{
    while (flow->reader.bytes.next <= limit) {
        bool is_last = flow->reader.bytes.next == limit;
        size_t steps = flow->walk->path->steps.count;
        struct packet packet = read_packet(&flow->reader);
        if (packet.kind == PACKET_END)
            return;
        if (packet.kind == PACKET_PSB) {
            take_psb(flow, is_last);
        } else if (flow->reader.bytes.next > limit || !take_packet(flow, packet)) {
            flow->reader.bytes.next = MIN(flow->reader.bytes.next, limit);
            skip_damage(flow, packet.kind >= PACKET_TNT && packet.kind <= PACKET_FUP ? GAP_MISMATCH : GAP_DAMAGE);
        } else if (flow->may_switch && flow->state == FLOW_FOLLOWING) {
            follow_switches(flow, steps);
        }
    }
}

static void begin_segment(struct flow *flow, const struct segment *segment)
{
    struct cursor before = flow->reader.bytes;
    skip_to_psb(&flow->reader);
    bool is_blank = true;
    while (before.next < flow->reader.bytes.next)
        is_blank &= read_u8(&before) == 0;
    flow->counts->gaps[GAP_DAMAGE] += !is_blank && segment->before == JOINT_END && !flow->trace->is_snapshot;
}

static void end_segment(struct flow *flow, const struct segment *segment)
{
    if (segment->after == JOINT_LOSS || segment->after == JOINT_SNAPSHOT) {
        flow->hides_gap = segment->after == JOINT_SNAPSHOT;
        lose_track(flow);
    }
    if (flow->state == FLOW_LOST && segment->next_time > flow->time) {
        flow->time = segment->next_time;
        if (flow->open_limit)
            flow->walk->path->steps.items[flow->open_limit - 1].time = flow->time;
        flow->open_limit = 0;
    }
    pause_flow(flow, flow->state == FLOW_FOLLOWING ? flow->walk->block->address : 0);
    if (flow->open_limit)
        flow->walk->path->steps.items[flow->open_limit - 1].time = UINT64_MAX;
}

void follow_segment(struct follower *follower, const struct segment *segment, struct path *path)
{
    struct walk *walk = &follower->walk;
    const struct pt_trace *trace = walk->cache.code->trace;
    const struct stream *stream = &trace->streams.items[segment->stream];
    copy_segment(trace, segment, &follower->buffer);
    block_cache_trim(&walk->cache);
    path->steps.count = path->strides.count = 0;
    walk->path = path;
    walk->instructions = walk->call_count = 0;
    walk->bits = NO_BITS;
    struct flow flow = {
        .walk = walk,
        .counts = &follower->counts,
        .trace = trace,
        .stream = stream,
        .reader = packet_reader_over(bytes_of(&follower->buffer)),
        .state = FLOW_PAUSED,
        .is_64_bit = true,
        .may_switch = walk->cache.code->kernel && stream->turns.count > 1,
        .clock = {.rates = &trace->rates, .reference = stream->pieces.items[segment->piece].reference},
    };
    set_checkpoint(&flow);
    begin_segment(&flow, segment);
    follow_packets(&flow, follower->buffer.items + segment->size);
    end_segment(&flow, segment);
    follower->counts.has_mtc |= flow.has_mtc;
    follower->counts.has_cyc |= flow.has_cyc;
    follower->counts.intervals += time_steps(path, follower->keeps_ticks);
}
