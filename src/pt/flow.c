#include "pt/flow.h"

#include "pt/flow_state.h"

// In nanoseconds. Between two packets, a running thread's clock moves less than this.
#define LONGEST_LEAP (UINT64_C(1) << 38)
#define LONGEST_RETREAT (UINT64_C(1) << 24)

static void skip_damage(struct flow *flow, enum gap_cause cause)
{
    flow->counts->gaps[cause]++;
    go_back(flow);
    lose_track(flow);
    set_checkpoint(flow);
    skip_to_psb(&flow->reader);
}

static inline bool take_bits(struct flow *flow, uint64_t bits)
{
    struct walk *walk = flow->walk;
    if (flow->state != FLOW_FOLLOWING)
        return flow->state != FLOW_PAUSED;
    if (walk->bits != NO_BITS || (flow->untold && !walk_to_branch(walk, 0)))
        return give_up(flow);
    // The time is that of the first bit's branch. An indirect one before it has to wait for its TIP.
    if (walk->block->ending == ENDING_CONDITIONAL || (walk->block->ending == ENDING_RETURN && walk->compresses_returns))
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
    return is_interrupt || (walk_to_target(walk, target) && (walk->bits == NO_BITS || walk_bits(walk))) ||
           give_up(flow);
}

static bool take_position(struct flow *flow, uint64_t address)
{
    unsigned meaning = flow->fup == FUP_ASIDE ? FUP_NONE : flow->fup == FUP_ABORT ? FUP_ABORTED : FUP_INTERRUPTED;
    if (flow->state == FLOW_FOLLOWING && !walk_to_address(flow->walk, address) && !give_up(flow))
        return false;
    meaning = flow->state == FLOW_LOST || flow->state == FLOW_PAUSED ? FUP_NONE : meaning;
    if (flow->state == FLOW_LOST || flow->state == FLOW_BLIND)
        resume_flow(flow, address);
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
    set_limit(flow, time);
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
        resume_flow(flow, address);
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
        resume_flow(flow, packet.value);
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
        set_limit(flow, flow->time);
    }
    pause_flow(flow, flow->state == FLOW_FOLLOWING ? flow->walk->block->address : 0);
    set_limit(flow, UINT64_MAX);
}

void follow_segment(struct follower *follower, const struct segment *segment, struct path *path)
{
    struct walk *walk = &follower->walk;
    const struct pt_trace *trace = walk->cache.code->trace;
    const struct stream *stream = &trace->streams.items[segment->stream];
    copy_segment(trace, segment, &follower->buffer);
    block_cache_trim(&walk->cache);
    path->steps.count = path->strides.count = 0;
    path->needs_pace = false;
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
        .time = segment->time,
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
