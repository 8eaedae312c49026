#include "pt/flow.h"

// In nanoseconds. Between two packets, a running thread's clock moves less than this.
#define LONGEST_ADVANCE (UINT64_C(1) << 38)
#define LONGEST_RETREAT (UINT64_C(1) << 24)

// How long before __switch_to the kernel may record a switch, by the trace's clock.
enum { SWITCH_LAG = 4000 };

enum flow_state {
    FLOW_FOLLOWING,
    FLOW_PAUSED,  // tracing is off
    FLOW_NO_CODE, // the packets are there, but not the code
    FLOW_LOST,    // packets are missing or damaged
};

// The last point at which the trace gave its position. Damage shows only some way past where it lies, so everything
// that was followed since the checkpoint is dropped too.
struct flow_checkpoint {
    size_t steps, runs;
    uint64_t instructions, time;
    size_t slice;
    enum flow_state state;
};

// The state of following one segment: which thread runs, what time it is, and whether the code can be followed.
struct pt_flow {
    struct block_walk *walk;
    struct flow_counts *counts;
    const struct pt_trace *trace;
    const struct pt_stream *stream;
    struct packet_reader reader;
    enum flow_state state;
    size_t slice;
    bool is_64_bit, may_switch;
    enum {
        FUP_NONE,
        FUP_OTHER,
        FUP_ABORT,
        FUP_INTERRUPTED,
        FUP_ABORTED
    } fup;          // what the next FUP or the last one means
    bool hides_gap; // the gap lies between snapshots, so its time is not counted as lost
    struct flow_checkpoint checkpoint;

    struct trace_clock clock;
    bool has_cyc; // in this segment
    uint64_t time;
    unsigned pending_ticks; // the timing packets since the last tick step
    size_t open_limit;      // the index plus one of the STEP_LIMIT that awaits the next timing packet, or 0
};

static inline void add_timed_step(struct pt_flow *flow, enum step_kind kind, uint64_t time)
{
    add_step(flow->walk, kind, 0, (struct pt_place){0});
    vector_last(&flow->walk->path->steps)->time = time;
}

// If a timing packet is pending, adds a step that gives its time to the instruction `ahead` of the walk.
static inline void tick(struct pt_flow *flow, uint64_t ahead)
{
    if (!flow->pending_ticks)
        return;
    add_timed_step(flow, flow->state == FLOW_FOLLOWING ? STEP_TICK : STEP_CLOCK, flow->time);
    vector_last(&flow->walk->path->steps)->instructions += ahead;
    flow->pending_ticks = 0;
    flow->open_limit = 0;
}

// Gives this time to the STEP_LIMIT that awaits one, if there is any.
static inline void set_limit(struct pt_flow *flow, uint64_t time)
{
    if (flow->open_limit)
        flow->walk->path->steps.items[flow->open_limit - 1].time = time;
    flow->open_limit = 0;
}

// `kind` is STEP_PAUSE or STEP_GAP.
static void stop_following(struct pt_flow *flow, enum step_kind kind, uint64_t address)
{
    const struct pt_path *path = flow->walk->path;
    const struct pt_step *last = vector_last(&path->steps);
    flow->walk->path->needs_pace |= last->kind != STEP_TICK || last->instructions != flow->walk->instructions;
    add_timed_step(flow, STEP_LIMIT, flow->pending_ticks ? flow->time : 0);
    flow->open_limit = flow->pending_ticks ? 0 : flow->walk->path->steps.count;
    add_step(flow->walk, kind, address, (struct pt_place){0});
    flow->walk->bits = NO_BITS;
}

static uint64_t thread_in_slice(const struct pt_flow *flow)
{
    const struct time_slice *slice = &flow->stream->slices.items[flow->slice];
    return (uint64_t)slice->pid << 32 | slice->tid;
}

static void add_thread(struct pt_flow *flow, enum step_kind kind)
{
    add_step(flow->walk, kind, thread_in_slice(flow), (struct pt_place){0});
}

static void set_checkpoint(struct pt_flow *flow)
{
    const struct block_walk *walk = flow->walk;
    flow->checkpoint = (struct flow_checkpoint){
        walk->path->steps.count, walk->path->runs.count, walk->instructions, flow->time, flow->slice, flow->state};
}

// Returns to the last checkpoint, and drops the steps since.
static void roll_back(struct pt_flow *flow)
{
    struct flow_checkpoint checkpoint = flow->checkpoint;
    flow->walk->path->steps.count = checkpoint.steps;
    flow->walk->path->runs.count = checkpoint.runs;
    flow->walk->instructions = checkpoint.instructions;
    flow->time = checkpoint.time;
    flow->slice = checkpoint.slice;
    flow->state = checkpoint.state;
    flow->pending_ticks = 0;
    flow->open_limit = 0;
}

// Starts a gap, because packets are missing from here on.
static void lose_sync(struct pt_flow *flow)
{
    if (flow->state == FLOW_FOLLOWING) {
        stop_following(flow, STEP_GAP, 0);
    } else if (flow->state == FLOW_PAUSED) {
        tick(flow, 0);
        flow->slice = stream_slice_at(flow->stream, flow->time);
        add_thread(flow, STEP_LIKELY_THREAD);
        add_step(flow->walk, STEP_GAP, 0, (struct pt_place){0});
    }
    flow->state = FLOW_LOST;
    flow->fup = FUP_NONE;
    flow->walk->call_count = 0;
}

// Every thread that had the CPU in the gap has lost its stack, and its share of the time.
static void close_gap(struct pt_flow *flow)
{
    const struct time_slice *slices = flow->stream->slices.items;
    for (size_t last = flow->state == FLOW_LOST ? stream_slice_at(flow->stream, flow->time) : flow->slice;;) {
        if (!flow->hides_gap)
            add_timed_step(flow, STEP_CLOCK, MIN(flow->time, slices[flow->slice].end));
        add_step(flow->walk, STEP_PAUSE, 0, (struct pt_place){0});
        if (flow->slice >= last || slices[flow->slice + 1].start > flow->time)
            break;
        add_timed_step(flow, STEP_CLOCK, slices[++flow->slice].start);
        add_thread(flow, STEP_LIKELY_THREAD);
        add_step(flow->walk, STEP_GAP, 0, (struct pt_place){0});
    }
    flow->hides_gap = false;
}

// Notes that tracing has stopped, and ends any gap. `address` is where tracing should resume, or 0.
static void flow_pause(struct pt_flow *flow, uint64_t address)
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

// Returns whether the block's bytes are missing, and if so counts that against its function.
static bool note_missing(struct pt_flow *flow, const struct pt_block *block)
{
    if (block->ending == BLOCK_MISSING)
        table_entry(&flow->counts->problems, &block->place.function)->is_missing = true;
    return block->ending == BLOCK_MISSING;
}

// Switches the block cache to the mappings that the current thread has now.
static void enter_thread(struct pt_flow *flow)
{
    block_cache_enter(&flow->walk->cache, flow->stream->slices.items[flow->slice].pid, flow->time, flow->is_64_bit);
    block_cache_follow_pokes(&flow->walk->cache, flow->time);
}

// Follows the code from `address`, in the thread that has the CPU now.
static void flow_resume(struct pt_flow *flow, uint64_t address)
{
    struct block_walk *walk = flow->walk;
    bool lacked_code = flow->state == FLOW_NO_CODE;
    flow_pause(flow, 0);
    tick(flow, 0);
    size_t slice = stream_slice_at(flow->stream, flow->time);
    // The idle task has no user code, so the clock must lag.
    bool is_late =
        !flow->stream->slices.items[slice].tid && !is_kernel_address(address) && slice + 1 < flow->stream->slices.count;
    flow->slice = slice + is_late;
    enter_thread(flow);
    add_thread(flow, STEP_THREAD);
    walk->block = block_at(&walk->cache, address);
    flow->state = note_missing(flow, walk->block) ? FLOW_NO_CODE : FLOW_FOLLOWING;
    add_step(walk, flow->state == FLOW_NO_CODE ? STEP_GAP : STEP_RESUME, address, walk->block->place);
    // A pause in which the clock did not move is no reason to stop spreading time evenly.
    if (flow->state == FLOW_FOLLOWING && flow->open_limit &&
        walk->path->steps.items[flow->open_limit].kind == STEP_PAUSE)
        flow->open_limit = 0;
    flow->counts->gaps[GAP_NO_CODE] += flow->state == FLOW_NO_CODE && !lacked_code;
    walk->call_count = flow->state == FLOW_NO_CODE ? 0 : walk->call_count;
    set_checkpoint(flow);
}

// Handles a failed block walk. If code was missing, starts a gap and returns true. Otherwise the packets do not fit the
// code, and it returns false.
static bool handle_failure(struct pt_flow *flow)
{
    struct block_walk *walk = flow->walk;
    if (!note_missing(flow, walk->block)) {
        table_entry(&flow->counts->problems, &walk->block->place.function)->mismatches++;
        return false;
    }
    flow->counts->gaps[GAP_NO_CODE]++;
    stop_following(flow, STEP_GAP, 0);
    flow->state = FLOW_NO_CODE;
    walk->call_count = 0;
    set_checkpoint(flow);
    return true;
}

// Inserts a change of thread wherever the steps from `first_step` on enter __switch_to. When the kernel is traced, only
// the code shows where one thread ends and the next begins.
static void split_at_switches(struct pt_flow *flow, size_t first_step)
{
    struct pt_path *path = flow->walk->path;
    for (size_t i = first_step; i < path->steps.count; i++) {
        struct pt_step entry = path->steps.items[i];
        if (!(entry.traits & TRAIT_SWITCH && entry.traits & TRAIT_START) || entry.kind == STEP_RESUME ||
            flow->slice >= stream_slice_at(flow->stream, flow->time + SWITCH_LAG))
            continue;
        flow->slice = MAX(flow->slice + 1, stream_slice_at(flow->stream, flow->time - MIN(flow->time, SWITCH_LAG)));
        enter_thread(flow);
        uint64_t address = function_location(flow->walk->cache.code, entry.function).address;
        const struct pt_step switch_steps[] = {
            make_step(STEP_PAUSE, address, entry.instructions, (struct pt_place){0}),
            make_step(STEP_THREAD, thread_in_slice(flow), entry.instructions, (struct pt_place){0}),
            make_step(STEP_RESUME, address, entry.instructions, place_of_step(&entry)),
        };
        vector_reserve(&path->steps, COUNT_OF(switch_steps));
        struct pt_step *rest = &path->steps.items[i + 1];
        memmove(rest + COUNT_OF(switch_steps), rest, (path->steps.count - i - 1) * sizeof *rest);
        memcpy(rest, switch_steps, sizeof switch_steps);
        path->steps.count += COUNT_OF(switch_steps);
    }
}

static void skip_damage(struct pt_flow *flow, enum gap_cause cause)
{
    flow->counts->gaps[cause]++;
    roll_back(flow);
    lose_sync(flow);
    set_checkpoint(flow);
    skip_to_psb(&flow->reader);
}

static inline bool take_bits(struct pt_flow *flow, uint64_t bits)
{
    struct block_walk *walk = flow->walk;
    if (flow->state != FLOW_FOLLOWING)
        return flow->state != FLOW_PAUSED;
    if (walk->bits != NO_BITS || (flow->pending_ticks && !block_walk_to_branch(walk, 0)))
        return handle_failure(flow);
    // The time is that of the first bit's branch. An indirect one before it has to wait for its TIP.
    if (walk->block->ending == X86_CONDITIONAL || (walk->block->ending == X86_RETURN && walk->compresses_returns))
        tick(flow, walk->block->instructions);
    walk->bits = join_bits(&flow->reader, bits);
    return block_walk_bits(walk) || handle_failure(flow);
}

static bool take_target(struct pt_flow *flow, uint64_t target)
{
    struct block_walk *walk = flow->walk;
    bool is_interrupt = flow->fup >= FUP_INTERRUPTED, is_abort = flow->fup == FUP_ABORTED;
    flow->fup = FUP_NONE;
    if (flow->state == FLOW_FOLLOWING && !is_interrupt && !block_walk_to_branch(walk, 0) && !handle_failure(flow))
        return false;
    if (flow->state == FLOW_NO_CODE)
        note_missing(flow, block_at(&walk->cache, target));
    if (flow->state != FLOW_FOLLOWING)
        return flow->state != FLOW_PAUSED;
    tick(flow, is_interrupt ? 0 : walk->block->instructions);
    if (is_interrupt || walk->block->ending >= X86_FAR_CALL)
        enter_thread(flow);
    if (is_interrupt)
        block_walk_interrupt(walk, target, is_abort);
    return is_interrupt || (block_walk_to_target(walk, target) && (walk->bits == NO_BITS || block_walk_bits(walk))) ||
           handle_failure(flow);
}

static bool take_position(struct pt_flow *flow, uint64_t address)
{
    unsigned meaning = flow->fup == FUP_OTHER ? FUP_NONE : flow->fup == FUP_ABORT ? FUP_ABORTED : FUP_INTERRUPTED;
    if (flow->state == FLOW_FOLLOWING && !block_walk_to_address(flow->walk, address) && !handle_failure(flow))
        return false;
    meaning = flow->state == FLOW_LOST || flow->state == FLOW_PAUSED ? FUP_NONE : meaning;
    if (flow->state == FLOW_LOST || flow->state == FLOW_NO_CODE)
        flow_resume(flow, address);
    flow->fup = meaning;
    return true;
}

static bool take_disable(struct pt_flow *flow, uint64_t target)
{
    struct block_walk *walk = flow->walk;
    bool is_branch = flow->state == FLOW_FOLLOWING && flow->fup < FUP_INTERRUPTED;
    if (is_branch && (walk->bits != NO_BITS || !block_walk_to_branch(walk, target)) && !handle_failure(flow))
        return false;
    // Only an address filter stops tracing at a conditional branch, and then the packet says where that went.
    if (is_branch && flow->state == FLOW_FOLLOWING && walk->block->ending == X86_CONDITIONAL &&
        target != walk->block->target && target != walk->block->end)
        return handle_failure(flow);
    flow_pause(flow, flow->state != FLOW_FOLLOWING ? 0 : is_branch ? block_walk_out(walk) : walk->block->address);
    set_checkpoint(flow);
    return true;
}

// Returns false if the time jumps so far that the packet must be damaged.
static bool take_time(struct pt_flow *flow, struct pt_packet packet)
{
    if (!flow->trace->has_times || !trace_clock_take(&flow->clock, packet))
        return true;
    uint64_t time = trace_clock_time(&flow->clock);
    bool is_running = flow->state == FLOW_FOLLOWING && flow->time;
    if (is_running && time - flow->time > LONGEST_ADVANCE && flow->time - time > LONGEST_RETREAT)
        return false;
    flow->counts->has_mtc |= packet.kind == PACKET_MTC;
    flow->has_cyc |= packet.kind == PACKET_CYC;
    // Two in a row show that the code up to the next branch is slow, rather than that before it.
    if (is_running && packet.kind == PACKET_MTC && flow->pending_ticks == 1 && !flow->has_cyc)
        add_timed_step(flow, STEP_TICK, flow->time);
    flow->time = time;
    flow->pending_ticks++;
    set_limit(flow, time);
    if (flow->trace->pokes.count && block_cache_follow_pokes(&flow->walk->cache, time) && flow->state == FLOW_FOLLOWING)
        block_walk_reload(flow->walk);
    return true;
}

// Handles a packet that does not move the walk. Returns false if it is damaged.
static bool take_state(struct pt_flow *flow, struct pt_packet packet)
{
    if (packet.kind >= PACKET_TSC && packet.kind <= PACKET_CBR)
        return take_time(flow, packet);
    if (packet.kind == PACKET_MODE_EXEC)
        flow->is_64_bit = packet.value & MODE_64_BIT;
    else if (packet.kind == PACKET_MODE_TSX && flow->state == FLOW_FOLLOWING)
        flow->fup = packet.value & MODE_ABORTED ? FUP_ABORT : FUP_OTHER;
    else if (packet.kind == PACKET_OTHER && packet.value && flow->state != FLOW_LOST)
        flow->fup = FUP_OTHER;
    return packet.kind != PACKET_INVALID;
}

static bool is_state(enum packet_kind kind)
{
    return kind == PACKET_PAD || (kind >= PACKET_MODE_EXEC && kind <= PACKET_CBR) || kind == PACKET_PIP ||
           kind == PACKET_OTHER;
}

// Some processors give an address after a PSB although tracing is only about to be enabled.
static bool is_about_to_enable(struct packet_reader reader)
{
    struct pt_packet packet;
    while (is_state((packet = read_packet(&reader)).kind))
        continue;
    return packet.kind == PACKET_ENABLE;
}

// Reads what follows a PSB, which says where the processor is.
static void take_psb(struct pt_flow *flow, bool is_last)
{
    uint64_t address = 0;
    struct packet_reader before = flow->reader;
    struct pt_packet packet;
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
    if (flow->state == FLOW_FOLLOWING && !(address && block_walk_to_address(flow->walk, address)) &&
        !handle_failure(flow)) {
        uint64_t time = flow->time;
        flow->counts->gaps[GAP_MISMATCH]++;
        roll_back(flow);
        lose_sync(flow);
        flow->time = time;
        flow->pending_ticks = 1;
    }
    flow->counts->checks += flow->state == FLOW_FOLLOWING;
    flow->walk->call_count = 0;
    flow->fup = FUP_NONE;
    if (is_last || !address)
        flow_pause(flow, address);
    else if (flow->state != FLOW_FOLLOWING)
        flow_resume(flow, address);
    tick(flow, 0);
    set_checkpoint(flow);
}

static inline bool take_packet(struct pt_flow *flow, struct pt_packet packet)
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
        flow_resume(flow, packet.value);
        return true;
    case PACKET_OVF:
        flow->counts->gaps[GAP_OVERFLOW]++;
        lose_sync(flow);
        set_checkpoint(flow);
        return true;
    default:
        return take_state(flow, packet);
    }
}

// `limit` is where the next segment's PSB lies.
static void follow_packets(struct pt_flow *flow, const uint8_t *limit)
{
    while (flow->reader.bytes.next <= limit) {
        bool is_last = flow->reader.bytes.next == limit;
        size_t steps = flow->walk->path->steps.count;
        struct pt_packet packet = read_packet(&flow->reader);
        if (packet.kind == PACKET_END)
            return;
        if (packet.kind == PACKET_PSB) {
            take_psb(flow, is_last);
        } else if (flow->reader.bytes.next > limit || !take_packet(flow, packet)) {
            flow->reader.bytes.next = MIN(flow->reader.bytes.next, limit);
            skip_damage(flow, packet.kind >= PACKET_TNT && packet.kind <= PACKET_FUP ? GAP_MISMATCH : GAP_DAMAGE);
        } else if (flow->may_switch && flow->state == FLOW_FOLLOWING) {
            split_at_switches(flow, steps);
        }
    }
}

static void begin_segment(struct pt_flow *flow, const struct pt_segment *segment)
{
    struct cursor before = flow->reader.bytes;
    skip_to_psb(&flow->reader);
    bool is_blank = true;
    while (before.next < flow->reader.bytes.next)
        is_blank &= read_u8(&before) == 0;
    flow->counts->gaps[GAP_DAMAGE] += !is_blank && segment->before == JOINT_END && !flow->trace->is_snapshot;
}

static void end_segment(struct pt_flow *flow, const struct pt_segment *segment)
{
    if (segment->after == JOINT_LOSS || segment->after == JOINT_SNAPSHOT) {
        flow->hides_gap = segment->after == JOINT_SNAPSHOT;
        lose_sync(flow);
    }
    if (flow->state == FLOW_LOST && segment->next_time > flow->time) {
        flow->time = segment->next_time;
        set_limit(flow, flow->time);
    }
    flow_pause(flow, flow->state == FLOW_FOLLOWING ? flow->walk->block->address : 0);
    set_limit(flow, UINT64_MAX);
}

void follow_segment(struct pt_follower *follower, const struct pt_segment *segment, struct pt_path *path)
{
    struct block_walk *walk = &follower->walk;
    const struct pt_trace *trace = walk->cache.code->trace;
    const struct pt_stream *stream = &trace->streams.items[segment->stream];
    copy_segment(trace, segment, &follower->buffer);
    block_cache_trim(&walk->cache);
    path->steps.count = path->runs.count = 0;
    path->needs_pace = false;
    walk->path = path;
    walk->instructions = walk->call_count = 0;
    walk->bits = NO_BITS;
    struct pt_flow flow = {
        .walk = walk,
        .counts = &follower->counts,
        .trace = trace,
        .stream = stream,
        .reader = packet_reader_over(bytes_of(&follower->buffer)),
        .state = FLOW_PAUSED,
        .time = segment->time,
        .is_64_bit = true,
        .may_switch = walk->cache.code->kernel && stream->slices.count > 1,
        .clock = {.rates = &trace->rates, .reference = stream->pieces.items[segment->piece].reference},
    };
    set_checkpoint(&flow);
    begin_segment(&flow, segment);
    follow_packets(&flow, follower->buffer.items + segment->size);
    end_segment(&flow, segment);
    follower->counts.has_cyc |= flow.has_cyc;
    follower->counts.intervals += time_steps(path, follower->keeps_ticks);
}
