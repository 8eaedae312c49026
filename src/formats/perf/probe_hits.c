#include "formats/perf/probe_hits.h"

#include "formats/perf/format.h"

enum { LONGEST_TEXT = 16384, LONGEST_RUN = 60000 };

// A hit begins with a number that has these bits below its function.
enum { KIND_MASK = 7, MAY_TAIL_CALL = 8, LOOPS_TO_ENTRY = 16, HAS_THREAD = 32, FUNCTION_SHIFT = 6 };

struct hit_run {
    size_t start, end; // in the bytes
    uint64_t first_time, last_time;
};

static size_t begin_update(byte_buffer *records, uint64_t kind, uint64_t event_id)
{
    size_t start = records->count;
    put_bytes(records, &(struct perf_event_header){.type = RECORD_EVENT_UPDATE}, RECORD_HEADER_SIZE);
    put_u64(records, kind);
    put_u64(records, event_id);
    return start;
}

static void end_update(byte_buffer *records, size_t start)
{
    put_zeros(records, (start - records->count) % 8);
    uint16_t size = (uint16_t)(records->count - start);
    memcpy(records->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void probed_function_write(byte_buffer *records, uint64_t event_id, struct probed_function function,
                           uint64_t probe_cost)
{
    size_t start = begin_update(records, EVENT_UPDATE_PROBED_FUNCTION, event_id);
    put_u32(records, function.number);
    put_u32(records, (uint32_t)probe_cost);
    const char *const texts[] = {function.name, function.module};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_bytes(records, texts[i], strnlen(texts[i], LONGEST_TEXT));
        put_zeros(records, 1);
    }
    end_update(records, start);
}

// The difference is zigzag-encoded.
static void put_change(byte_buffer *bytes, uint64_t from, uint64_t to)
{
    put_leb128(bytes, (to - from) << 1 ^ -((to - from) >> 63));
}

static uint64_t read_change(struct cursor *cursor, uint64_t from)
{
    uint64_t change = read_uleb(cursor);
    return from + (change >> 1 ^ -(change & 1));
}

void hit_writer_add(struct hit_writer *writer, struct probe_hit hit)
{
    byte_buffer *bytes = &writer->bytes;
    struct probe_hit *last = &writer->last;
    if (!writer->runs.count || bytes->count - vector_last(&writer->runs)->start > LONGEST_RUN) {
        vector_push(&writer->runs, (struct hit_run){bytes->count, bytes->count, hit.time, hit.time});
        *last = (struct probe_hit){0};
    }
    bool has_thread = hit.pid != last->pid || hit.tid != last->tid || hit.goroutine != last->goroutine;
    put_leb128(bytes, (uint64_t)hit.function << FUNCTION_SHIFT | hit.kind | (hit.may_tail_call ? MAY_TAIL_CALL : 0) |
                          (hit.loops_to_entry ? LOOPS_TO_ENTRY : 0) | (has_thread ? HAS_THREAD : 0));
    put_change(bytes, last->time, hit.time);
    put_change(bytes, last->frame, hit.frame);
    if (has_thread) {
        put_change(bytes, last->pid, hit.pid);
        put_change(bytes, last->tid, hit.tid);
        put_change(bytes, last->goroutine, hit.goroutine);
    }
    *last = hit;
    struct hit_run *run = vector_last(&writer->runs);
    *run = (struct hit_run){run->start, bytes->count, MIN(run->first_time, hit.time), MAX(run->last_time, hit.time)};
}

void hit_writer_flush(struct hit_writer *writer, byte_buffer *records, uint64_t event_id)
{
    for_each (run, &writer->runs) {
        size_t start = begin_update(records, EVENT_UPDATE_PROBE_HITS, event_id);
        put_u64(records, run->first_time);
        put_u64(records, run->last_time);
        put_u32(records, (uint32_t)(run->end - run->start));
        put_bytes(records, writer->bytes.items + run->start, run->end - run->start);
        end_update(records, start);
    }
    writer->runs.count = writer->bytes.count = 0;
}

void hit_writer_free(struct hit_writer *writer)
{
    vector_free(&writer->bytes);
    vector_free(&writer->runs);
}

void probe_hits_read_function(struct probe_hits *hits, struct cursor body)
{
    uint32_t number = read_u32(&body), probe_cost = read_u32(&body);
    const char *name = read_string(&body), *module = read_string(&body);
    if (body.failed)
        return;
    *table_entry(&hits->functions, &number) = (struct probed_function){number, arena_copy_string(&hits->arena, name),
                                                                       arena_copy_string(&hits->arena, module)};
    hits->probe_cost = probe_cost;
}

void probe_hits_read_run(struct probe_hits *hits, struct cursor body)
{
    uint64_t first_time = read_u64(&body), last_time = read_u64(&body);
    struct bytes bytes = read_bytes(&body, read_u32(&body));
    if (body.failed || first_time > last_time || last_time >= INT64_MAX)
        return;
    hits->first_time = hits->runs.count ? MIN(hits->first_time, first_time) : first_time;
    hits->last_time = MAX(hits->last_time, last_time);
    vector_push(&hits->runs,
                (struct hit_run){hits->bytes.count, hits->bytes.count + bytes.size, first_time, last_time});
    put_bytes(&hits->bytes, bytes.data, bytes.size);
}

void probe_hits_adopt(struct probe_hits *hits, struct hit_writer *writer)
{
    vector_free(&hits->bytes);
    vector_free(&hits->runs);
    hits->bytes = writer->bytes;
    hits->runs = writer->runs;
    *writer = (struct hit_writer){0};
}

static bool read_hit(struct cursor *cursor, const struct hit_run *run, struct probe_hit *hit)
{
    uint64_t head = read_uleb(cursor);
    hit->function = (uint32_t)(head >> FUNCTION_SHIFT);
    hit->kind = (enum hit_kind)(head & KIND_MASK);
    hit->may_tail_call = head & MAY_TAIL_CALL;
    hit->loops_to_entry = head & LOOPS_TO_ENTRY;
    hit->time = read_change(cursor, hit->time);
    hit->frame = read_change(cursor, hit->frame);
    if (head & HAS_THREAD) {
        hit->pid = (uint32_t)read_change(cursor, hit->pid);
        hit->tid = (uint32_t)read_change(cursor, hit->tid);
        hit->goroutine = read_change(cursor, hit->goroutine);
    }
    return !cursor->failed && hit->time >= run->first_time && hit->time <= run->last_time;
}

void probe_hits_visit(const struct probe_hits *hits, void (*visit)(void *context, const struct probe_hit *hit),
                      void *context)
{
    for_each (run, &hits->runs) {
        struct cursor rest = cursor_over(bytes_slice(bytes_of(&hits->bytes), run->start, run->end - run->start), false);
        for (struct probe_hit hit = {0}; cursor_left(&rest);) {
            if (!read_hit(&rest, run, &hit)) {
                visit(context, &(struct probe_hit){run->last_time, .frame = 1, .kind = HIT_LOSS});
                break;
            }
            visit(context, &hit);
        }
    }
}

void probe_hits_free(struct probe_hits *hits)
{
    table_free(&hits->functions);
    vector_free(&hits->bytes);
    vector_free(&hits->runs);
    arena_free(&hits->arena);
}
