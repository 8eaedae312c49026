#include "pt/segments.h"

#include "base/sort.h"

// A segment's steps should fit a core's cache. A PSB and what goes with it take under a hundred bytes, but for padding.
enum { SEGMENT_SIZE = 16 << 10, HEADER_SIZE = 1024, RELEASE_SIZE = 2 << 20 };

// Copies up to `size` bytes across seamless joints. Returns the piece in which the copy ended.
static const struct pt_piece *copy_run(const struct pt_piece *piece, size_t offset, size_t size, byte_buffer *buffer)
{
    for (buffer->count = 0;; piece++, offset = 0) {
        put_bytes(buffer, piece->bytes.data + offset, MIN(piece->bytes.size - offset, size - buffer->count));
        if (buffer->count == size || piece->joint != JOINT_SEAMLESS)
            return piece;
    }
}

// Takes the last two megabytes out of memory whenever a reader has passed as many.
static void release_passed(const struct pt_piece *piece, size_t from, size_t to)
{
    size_t start = from - MIN(from, 2 * RELEASE_SIZE);
    if (to >= piece->bytes.size || from / RELEASE_SIZE != to / RELEASE_SIZE)
        file_release(piece->file, bytes_slice(piece->bytes, start, MIN(to, piece->bytes.size) - start));
}

void copy_segment(const struct pt_trace *trace, const struct pt_segment *segment, byte_buffer *buffer)
{
    const struct pt_piece *first = &trace->streams.items[segment->stream].pieces.items[segment->piece];
    const struct pt_piece *last = copy_run(first, segment->offset, segment->size + HEADER_SIZE, buffer);
    release_passed(first, segment->offset, segment->offset + segment->size);
    for (const struct pt_piece *piece = first + 1; piece < last; piece++)
        file_release(piece->file, piece->bytes);
}

static uint64_t time_at(const struct pt_trace *trace, const struct pt_piece *piece, size_t offset, byte_buffer *buffer)
{
    copy_run(piece, offset, HEADER_SIZE, buffer);
    struct packet_reader reader = packet_reader_over(bytes_of(buffer));
    struct trace_clock clock = {.rates = &trace->rates, .reference = piece->reference};
    for (struct pt_packet packet; !clock.anchor && (packet = read_packet(&reader)).kind < PACKET_INVALID;)
        if (packet.kind == PACKET_TSC)
            trace_clock_take(&clock, packet);
    return trace->has_times ? trace_clock_time(&clock) : 0;
}

struct planner {
    const struct pt_trace *trace;
    segment_vector *segments;
    struct pt_segment open;
    bool has_psb; // the open segment
    byte_buffer buffer;
};

static void cut(struct planner *planner, enum joint joint, size_t piece, size_t offset)
{
    planner->open.after = joint;
    vector_push(planner->segments, planner->open);
    planner->open =
        (struct pt_segment){.piece = piece, .offset = offset, .stream = planner->open.stream, .before = joint};
    planner->has_psb = false;
}

static void plan_piece(struct planner *planner, const struct pt_piece *piece, size_t number)
{
    struct pt_segment *open = &planner->open;
    for (size_t offset = 0, size = piece->bytes.size; offset < size;) {
        size_t from = MIN(size, offset + (planner->has_psb ? SEGMENT_SIZE - MIN(open->size, SEGMENT_SIZE) : 0));
        size_t found = from + find_psb(bytes_slice(piece->bytes, from, size - from));
        open->size += found - offset;
        if (found < size && planner->has_psb)
            cut(planner, JOINT_SEAMLESS, number, found);
        if (found < size) {
            open->time = time_at(planner->trace, piece, found, &planner->buffer);
            planner->has_psb = true;
        }
        release_passed(piece, offset, found);
        offset = found;
    }
    if (piece->joint != JOINT_SEAMLESS)
        cut(planner, piece->joint, number + 1, 0);
}

// Makes a stream's times ascend. It works backwards, so that a missing or damaged time is replaced by the next one.
static void settle_times(struct pt_segment *first, struct pt_segment *last)
{
    for (struct pt_segment *segment = last; segment > first; segment--) {
        uint64_t *before = &segment[-1].time;
        segment[-1].next_time = segment->time;
        *before = segment->time && (!*before || *before > segment->time) ? segment->time : *before;
    }
    for (struct pt_segment *segment = first + 1; segment <= last; segment++)
        segment->time = MAX(segment->time, segment[-1].time);
}

void pt_plan_segments(struct pt_trace *trace, segment_vector *segments)
{
    struct planner planner = {.trace = trace, .segments = segments};
    for (uint32_t i = 0; i < trace->streams.count; i++) {
        const struct pt_stream *stream = &trace->streams.items[i];
        size_t first = segments->count;
        planner.open = (struct pt_segment){.stream = i, .before = JOINT_END};
        for (size_t piece = 0; piece < stream->pieces.count; piece++)
            plan_piece(&planner, &stream->pieces.items[piece], piece);
        settle_times(&segments->items[first], vector_last(segments));
    }
    // The sort is stable, so segments of equal time stay in the order of their streams.
    vector_sort_by_number(segments);
    trace->has_times = segments->count && vector_last(segments)->time;
    vector_free(&planner.buffer);
}

void count_packets(const struct pt_trace *trace, const segment_vector *segments, uint64_t *counts)
{
    AUTO_FREE byte_buffer buffer = {0};
    for_each (segment, segments) {
        copy_segment(trace, segment, &buffer);
        struct packet_reader reader = packet_reader_over((struct bytes){buffer.items, segment->size});
        for (enum packet_kind kind = PACKET_INVALID; kind != PACKET_END; counts[kind]++) {
            if (kind == PACKET_INVALID)
                skip_to_psb(&reader);
            kind = read_packet(&reader).kind;
        }
    }
}
