#include "formats/perf/records.h"

#include "base/decompress.h"
#include "base/parallel.h"

#include <zstd.h>

// One page table maps a chunk, and threads that share one contend for its lock.
enum { CHUNK_SIZE = 2 << 20, RECORDS_TO_RESUME = 6, POSITION_BITS = 46 };

// A small file has smaller ones, so that threads get even shares.
enum { FEWEST_CHUNKS = 16, SMALLEST_CHUNK_SIZE = 256 << 10 };

// All of a small record is worth fetching, since the memory that it shares with its neighbours comes anyway.
enum { SMALL_RECORD_SIZE = 4096, RECORDS_PREFETCHED = 6 };

// More threads would only wait for each other.
enum { MOST_WALKERS = 4 };

// perf -z compresses a file's records as one zstd stream, and cuts that into records wherever it likes.
struct inflater {
    pthread_mutex_t lock;
    ZSTD_DStream *stream;
    size_t next_piece;
    ZSTD_inBuffer input;
    byte_buffer unfinished_record;
    uint64_t position;
    bool damaged;
};

struct record_part {
    const struct file *file;
    struct bytes records;
    VECTOR(struct bytes) compressed_pieces;
    struct inflater *inflater;
};

struct chunk_place {
    uint32_t part;
    struct bytes records; // empty for "the part's next compressed chunk"
};

void record_source_add(struct record_source *source, const struct file *file, struct bytes records)
{
    vector_push(&source->parts, (struct record_part){.file = file, .records = records});
    source->total_size += records.size;
}

static uint64_t first_position(size_t part, bool compressed)
{
    return (uint64_t)(2 * part + compressed) << POSITION_BITS;
}

// Leaves the cursor alone if no whole record is there.
static inline bool read_record(struct cursor *records, struct record *record, struct bytes *payload)
{
    struct cursor cursor = *records;
    record->type = read_u32(&cursor);
    record->misc = read_u16(&cursor);
    record->body = read_part(&cursor, (uint64_t)read_u16(&cursor) - RECORD_HEADER_SIZE);
    *payload = (struct bytes){0};
    if (record->type == RECORD_AUXTRACE || record->type == RECORD_HEADER_TRACING_DATA) {
        struct cursor body = record->body;
        *payload = read_bytes(&cursor, record->type == RECORD_AUXTRACE ? read_u64(&body) : read_u32(&body));
    }
    if (cursor.failed)
        return false;
    *records = cursor;
    return true;
}

// Each header says where the next is, so a walk would wait for memory at each. `size` is the last record's.
static inline void prefetch_records(struct cursor rest, size_t size)
{
    bool is_small = size < SMALL_RECORD_SIZE;
    // Large records are mostly of one size.
    if (cursor_skip(&rest, is_small ? SMALL_RECORD_SIZE : RECORDS_PREFETCHED * size - CACHE_LINE_SIZE))
        prefetch_bytes(read_bytes(&rest, is_small ? size : 3 * CACHE_LINE_SIZE));
}

FLATTENED bool chunk_next_record(struct chunk *chunk, struct record *record)
{
    const uint8_t *start = chunk->records.next;
    struct bytes payload;
    if (!read_record(&chunk->records, record, &payload))
        return false;
    size_t size = (size_t)(chunk->records.next - start);
    record->position = chunk->position;
    chunk->position += size;
    prefetch_records(chunk->records, size);
    return true;
}

static bool is_known_type(uint32_t type)
{
    return (type >= 1 && type <= RECORD_LAST_FROM_KERNEL) ||
           (type >= RECORD_HEADER_ATTR && type <= RECORD_LAST_FROM_PERF);
}

// Whether the cursor stands at a run of known records, or at a shorter one that ends with the data.
static bool records_follow(struct cursor cursor, unsigned count)
{
    struct record record;
    struct bytes payload;
    for (; count > 0 && cursor_left(&cursor); count--)
        if (!read_record(&cursor, &record, &payload) || !is_known_type(record.type))
            return false;
    return true;
}

// A record of an unknown type is believed if it is aligned as the kernel's are, and its type is one that perf may use
// some day or a known record follows it.
static inline bool read_believable_record(struct cursor *records, struct record *record, struct bytes *payload)
{
    struct cursor after = *records;
    if (!read_record(&after, record, payload))
        return false;
    if (!is_known_type(record->type) &&
        (cursor_left(&record->body) % 8 || ((record->type == 0 || record->type > 255) && !records_follow(after, 1))))
        return false;
    *records = after;
    return true;
}

static void skip_damage(struct record_source *source, const struct file *file, struct cursor *records)
{
    const struct cursor rest = *records;
    struct cursor header = rest;
    bool is_trace = read_u32(&header) == RECORD_AUXTRACE;
    do
        records->next++;
    while (!records_follow(*records, RECORDS_TO_RESUME));
    size_t skipped = (size_t)(records->next - rest.next);
    if (is_trace && !cursor_left(records))
        source->torn_trace = (struct chunk){.records = rest, .file = file};
    if (cursor_left(records) || (skipped > MAX_RECORD_SIZE && !is_trace))
        source->damaged_size += skipped;
    else
        source->ends_in_record = true;
}

static void keep_compressed_piece(struct record_part *part, const struct record *record)
{
    struct cursor body = record->body;
    uint64_t size = record->type == RECORD_COMPRESSED2 ? read_u64(&body) : cursor_left(&body);
    vector_push(&part->compressed_pieces, read_bytes(&body, size));
}

struct record_walk {
    struct record_source *source;
    uint32_t part;
    record_visitor *visit;
    void *context;
    const struct progress *progress;
    size_t chunk_size;
    struct cursor records;
    struct ordered_section section;
};

// Visits the records that start before `end`, up to any damage.
FLATTENED static bool walk_chunk(struct record_walk *walk, const uint8_t *end)
{
    struct record_part *part = &walk->source->parts.items[walk->part];
    struct cursor records = walk->records;
    while (records.next < end) {
        struct record record;
        struct bytes payload;
        record.position = first_position(walk->part, false) + (uint64_t)(records.next - part->records.data);
        if (!read_believable_record(&records, &record, &payload))
            break;
        prefetch_records(records, RECORD_HEADER_SIZE + cursor_left(&record.body));
        if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2)
            keep_compressed_piece(part, &record);
        else
            walk->visit(walk->context, &record, payload);
    }
    struct bytes walked = {walk->records.next, (size_t)(records.next - walk->records.next)};
    if (walked.size)
        vector_push(&walk->source->chunks, (struct chunk_place){walk->part, walked});
    walk->records = records;
    return records.next >= end;
}

// Only a record says where the next one is, so one thread walks at a time. Half of the work is to map and release the
// pages, and the others do that for their own stretches meanwhile.
static void walk_stretch(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct record_walk *walk = context;
    const struct record_part *part = &walk->source->parts.items[walk->part];
    size_t offset = index * walk->chunk_size;
    struct bytes stretch = bytes_slice(part->records, offset, MIN(part->records.size - offset, walk->chunk_size));
    file_fetch(part->file, stretch);
    ordered_section_begin(&walk->section, index);
    while (!walk_chunk(walk, stretch.data + stretch.size))
        skip_damage(walk->source, part->file, &walk->records);
    progress_report(walk->progress, "reading", offset + stretch.size, part->records.size);
    ordered_section_end(&walk->section);
    file_release(part->file, stretch);
}

static void inflater_reset(struct record_part *part, size_t number)
{
    if (!part->inflater) {
        part->inflater = allocate(1, sizeof *part->inflater);
        pthread_mutex_init(&part->inflater->lock, NULL);
        if (!(part->inflater->stream = ZSTD_createDStream()))
            out_of_memory();
    }
    struct inflater *inflater = part->inflater;
    ZSTD_DCtx_reset(inflater->stream, ZSTD_reset_session_only);
    inflater->next_piece = inflater->unfinished_record.count = 0;
    inflater->input = (ZSTD_inBuffer){0};
    inflater->position = first_position(number, true);
    inflater->damaged = false;
}

static void fill_buffer(const struct record_part *part, byte_buffer *buffer)
{
    struct inflater *inflater = part->inflater;
    ZSTD_outBuffer output = {buffer->items, CHUNK_SIZE, buffer->count};
    while (!inflater->damaged && output.pos < output.size) {
        inflater->damaged =
            ZSTD_isError(zstd_checked(ZSTD_decompressStream(inflater->stream, &output, &inflater->input)));
        if (output.pos == output.size || inflater->input.pos < inflater->input.size)
            continue;
        if (inflater->next_piece == part->compressed_pieces.count)
            break;
        struct bytes piece = part->compressed_pieces.items[inflater->next_piece++];
        inflater->input = (ZSTD_inBuffer){piece.data, piece.size, 0};
    }
    buffer->count = output.pos;
}

// Decompresses the next whole records into the buffer. The chunk is empty at the stream's end.
static struct chunk inflate_chunk(const struct record_part *part, bool swap, byte_buffer *buffer)
{
    struct inflater *inflater = part->inflater;
    byte_buffer *rest = &inflater->unfinished_record;
    buffer->count = rest->count = MIN(rest->count, MAX_RECORD_SIZE);
    vector_reserve(buffer, CHUNK_SIZE - buffer->count);
    vector_reserve(rest, MAX_RECORD_SIZE - rest->count);
    memcpy(buffer->items, rest->items, rest->count);
    const uint8_t *first_input = inflater->input.src;
    fill_buffer(part, buffer);
    if (first_input && (const uint8_t *)inflater->input.src > first_input)
        file_release(part->file,
                     (struct bytes){first_input, (size_t)((const uint8_t *)inflater->input.src - first_input)});

    struct cursor after = cursor_over((struct bytes){buffer->items, buffer->count}, swap);
    struct record record;
    struct bytes payload;
    while (read_record(&after, &record, &payload))
        continue;
    inflater->damaged |= cursor_left(&after) > MAX_RECORD_SIZE;
    rest->count = inflater->damaged ? 0 : cursor_left(&after);
    memcpy(rest->items, after.next, rest->count);
    struct chunk chunk = {{buffer->items, after.next, swap, false}, inflater->position, NULL};
    inflater->position += cursor_left(&chunk.records);
    return chunk;
}

static void walk_compressed(const struct record_walk *walk)
{
    struct record_source *source = walk->source;
    uint32_t number = walk->part;
    struct record_part *part = &source->parts.items[number];
    AUTO_FREE byte_buffer buffer = {0};
    inflater_reset(part, number);
    for (struct chunk chunk; chunk = inflate_chunk(part, source->swap, &buffer), cursor_left(&chunk.records);) {
        vector_push(&source->chunks, (struct chunk_place){.part = number});
        for (struct record record; chunk_next_record(&chunk, &record);)
            walk->visit(walk->context, &record, (struct bytes){0});
        progress_report(walk->progress, "reading", part->inflater->next_piece, part->compressed_pieces.count);
    }
    source->ends_in_record |= part->inflater->unfinished_record.count > 0;
    if (part->inflater->damaged)
        for (size_t i = MAX(part->inflater->next_piece, 1) - 1; i < part->compressed_pieces.count; i++)
            source->damaged_size += part->compressed_pieces.items[i].size;
}

void record_source_walk(struct record_source *source, record_visitor *visit, void *context, unsigned jobs,
                        const struct progress *progress)
{
    size_t size = MIN(MAX(source->total_size / FEWEST_CHUNKS, SMALLEST_CHUNK_SIZE), CHUNK_SIZE);
    for (uint32_t i = 0; i < source->parts.count; i++) {
        const struct record_part *part = &source->parts.items[i];
        struct record_walk walk = {
            source, i, visit, context, progress, size, .records = cursor_over(part->records, source->swap)};
        parallel_for(MIN(jobs, MOST_WALKERS), (part->records.size + size - 1) / size, walk_stretch, &walk);
        if (part->compressed_pieces.count)
            walk_compressed(&walk);
    }
}

static struct chunk take_chunk(struct record_source *source, size_t index, byte_buffer *buffer)
{
    struct chunk_place place = source->chunks.items[index];
    const struct record_part *part = &source->parts.items[place.part];
    if (place.records.size) {
        uint64_t position = first_position(place.part, false) + (uint64_t)(place.records.data - part->records.data);
        file_fetch(part->file, place.records);
        return (struct chunk){cursor_over(place.records, source->swap), position, part->file};
    }
    pthread_mutex_lock(&part->inflater->lock);
    struct chunk chunk = inflate_chunk(part, source->swap, buffer);
    pthread_mutex_unlock(&part->inflater->lock);
    return chunk;
}

struct chunk_pass {
    struct record_source *source;
    const struct progress *progress;
    const char *stage;
    chunk_visitor *visit;
    void *context;
    byte_buffer *buffers; // one for each job
};

static void visit_chunk(void *context, size_t index, unsigned job)
{
    const struct chunk_pass *pass = context;
    if (!progress_report(pass->progress, pass->stage, index, pass->source->chunks.count))
        return;
    struct chunk chunk = take_chunk(pass->source, index, &pass->buffers[job]);
    pass->visit(pass->context, chunk, index, job);
    if (chunk.file)
        file_release(chunk.file, (struct bytes){chunk.records.next, cursor_left(&chunk.records)});
}

void record_source_for_each_chunk(struct record_source *source, unsigned jobs, const struct progress *progress,
                                  const char *stage, chunk_visitor *visit, void *context)
{
    for (size_t i = 0; i < source->parts.count; i++)
        if (source->parts.items[i].inflater)
            inflater_reset(&source->parts.items[i], i);
    struct chunk_pass pass = {source, progress, stage, visit, context, allocate(jobs, sizeof *pass.buffers)};
    parallel_for(jobs, source->chunks.count, visit_chunk, &pass);
    for (unsigned job = 0; job < jobs; job++)
        vector_free(&pass.buffers[job]);
    free(pass.buffers);
}

void record_source_free(struct record_source *source)
{
    for_each (part, &source->parts) {
        if (part->inflater) {
            ZSTD_freeDStream(part->inflater->stream);
            vector_free(&part->inflater->unfinished_record);
        }
        free(part->inflater);
        vector_free(&part->compressed_pieces);
    }
    vector_free(&source->parts);
    vector_free(&source->chunks);
}
