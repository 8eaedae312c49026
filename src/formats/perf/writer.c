#include "formats/perf/writer.h"

#include "formats/perf/unwound.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

// What does not shrink must still fit in a record, and in the buffer that perf is told to unpack into.
enum { COMPRESSED_PIECE_SIZE = 60000, UNPACKING_BUFFER_SIZE = 1 << 20, COMPRESSION_LEVEL = 1, SECTION_SIZE = 16 };

size_t perf_begin_record(byte_buffer *buffer, uint32_t type, uint16_t misc)
{
    size_t start = buffer->count;
    put_bytes(buffer, &(struct perf_event_header){.type = type, .misc = misc}, RECORD_HEADER_SIZE);
    return start;
}

void perf_end_record(byte_buffer *buffer, size_t start)
{
    uint16_t size = (uint16_t)(buffer->count - start);
    memcpy(buffer->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void perf_put_record(byte_buffer *buffer, const struct record *record)
{
    put_bytes(buffer, record->body.next - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE + cursor_left(&record->body));
}

void perf_put_counted_string(byte_buffer *feature, const char *string)
{
    put_u32(feature, (uint32_t)(strlen(string) / 8 + 1) * 8);
    put_string(feature, string, 8);
}

void perf_put_build_id(byte_buffer *feature, const char *path, const struct build_id *id, bool in_kernel)
{
    size_t start = perf_begin_record(
        feature, 0, MISC_BUILD_ID_SIZE | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    put_u32(feature, UINT32_MAX); // the host, not a guest
    put_bytes(feature, id->bytes, 20);
    put_bytes(feature, (uint8_t[4]){MIN(id->size, 20)}, 4);
    put_string(feature, path, 64);
    perf_end_record(feature, start);
}

static bool write_at(struct perf_writer *writer, uint64_t offset, const byte_buffer *buffer)
{
    for (size_t done = 0; done < buffer->count && !writer->failure;) {
        ssize_t written =
            pwrite(writer->descriptor, buffer->items + done, buffer->count - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            writer->failure = errno;
        done += (size_t)MAX(written, 0);
    }
    return !writer->failure;
}

static void write_header(struct perf_writer *writer, bool finished)
{
    uint64_t fields[] = {
        PERF_MAGIC,
        FILE_HEADER_SIZE,
        sizeof(struct perf_event_attr) + SECTION_SIZE,
        writer->attributes_offset,
        writer->attributes_size,
        writer->data_offset,
        writer->data_size,
        finished ? 0 : STILL_RECORDING,
        0,
    };
    uint64_t bitmap[FEATURE_COUNT / 64] = {0};
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
        if (writer->features[feature].count && (finished || feature == FEATURE_COMPRESSED))
            bitmap[feature / 64] |= UINT64_C(1) << feature % 64;
    AUTO_FREE byte_buffer header = {0};
    put_bytes(&header, fields, sizeof fields);
    put_bytes(&header, bitmap, sizeof bitmap);
    write_at(writer, 0, &header);
}

static void describe_events(byte_buffer *feature, const struct written_event *events, size_t count)
{
    put_u32(feature, (uint32_t)count);
    put_u32(feature, sizeof events->attribute);
    for (const struct written_event *event = events; event < events + count; event++) {
        put_bytes(feature, &event->attribute, sizeof event->attribute);
        put_u32(feature, (uint32_t)event->ids.count);
        perf_put_counted_string(feature, event->name);
        put_bytes(feature, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
}

static void describe_groups(byte_buffer *feature, const struct written_event *events, size_t count)
{
    AUTO_FREE byte_buffer groups = {0};
    uint32_t group_count = 0;
    for (size_t leader = 0, end = 1; leader < count; leader = end++) {
        while (end < count && events[end].joins_group)
            end++;
        if (end - leader == 1)
            continue;
        perf_put_counted_string(&groups, "{anon_group}"); // perf's word for a group without a name
        put_u32(&groups, (uint32_t)leader);
        put_u32(&groups, (uint32_t)(end - leader));
        group_count++;
    }
    if (!group_count)
        return;
    put_u32(feature, group_count);
    put_bytes(feature, groups.items, groups.count);
}

static void begin_compression(struct perf_writer *writer)
{
    if (!(writer->compressor = ZSTD_createCCtx()))
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    const uint32_t method[] = {0, 1, COMPRESSION_LEVEL, 1,
                               UNPACKING_BUFFER_SIZE}; // version, zstd, level, ratio, buffer
    put_bytes(&writer->features[FEATURE_COMPRESSED], method, sizeof method);
}

void perf_writer_begin(struct perf_writer *writer, int descriptor, const struct written_event *events, size_t count,
                       bool compress)
{
    *writer = (struct perf_writer){.descriptor = descriptor};
    AUTO_FREE byte_buffer ids = {0}, attributes = {0};
    for (const struct written_event *event = events; event < events + count; event++) {
        put_bytes(&attributes, &event->attribute, sizeof event->attribute);
        put_u64(&attributes, FILE_HEADER_SIZE + ids.count);
        put_u64(&attributes, event->ids.count * sizeof(uint64_t));
        put_bytes(&ids, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
    writer->attributes_offset = FILE_HEADER_SIZE + ids.count;
    writer->attributes_size = attributes.count;
    if (compress)
        begin_compression(writer);
    const byte_buffer *method = &writer->features[FEATURE_COMPRESSED];
    put_bytes(&attributes, method->items, method->count);
    put_zeros(&attributes, -attributes.count % 8);
    writer->data_offset = writer->attributes_offset + attributes.count;
    write_header(writer, false);
    write_at(writer, FILE_HEADER_SIZE, &ids);
    write_at(writer, writer->attributes_offset, &attributes);
    describe_events(&writer->features[FEATURE_EVENT_DESC], events, count);
    describe_groups(&writer->features[FEATURE_GROUP_DESC], events, count);
}

static void compress_pending(struct perf_writer *writer)
{
    writer->packed.count = 0;
    for (size_t done = 0; done < writer->pending.count; done += COMPRESSED_PIECE_SIZE) {
        size_t start = perf_begin_record(&writer->packed, RECORD_COMPRESSED, 0);
        vector_reserve(&writer->packed, MAX_RECORD_SIZE);
        ZSTD_inBuffer input = {writer->pending.items + done, MIN(writer->pending.count - done, COMPRESSED_PIECE_SIZE),
                               0};
        ZSTD_outBuffer output = {writer->packed.items + writer->packed.count, MAX_RECORD_SIZE - RECORD_HEADER_SIZE, 0};
        if (ZSTD_compressStream2(writer->compressor, &output, &input, ZSTD_e_flush) != 0)
            out_of_memory();
        writer->packed.count += output.pos;
        perf_end_record(&writer->packed, start);
    }
}

void perf_writer_flush(struct perf_writer *writer)
{
    if (!writer->pending.count)
        return;
    if (writer->compressor)
        compress_pending(writer);
    byte_buffer *records = writer->compressor ? &writer->packed : &writer->pending;
    perf_end_record(records, perf_begin_record(records, RECORD_FINISHED_ROUND, 0));
    size_t size = records->count;
    // Should we be killed, perf needs this one feature. Its copy lies after the attributes.
    if (writer->compressor) {
        put_u64(records, writer->attributes_offset + writer->attributes_size);
        put_u64(records, writer->features[FEATURE_COMPRESSED].count);
    }
    if (write_at(writer, writer->data_offset + writer->data_size, records)) {
        writer->data_size += size;
        write_header(writer, false);
    }
    writer->pending.count = 0;
}

void perf_writer_finish(struct perf_writer *writer)
{
    perf_writer_flush(writer);
    AUTO_FREE byte_buffer tail = {0};
    uint64_t end = writer->data_offset + writer->data_size, offset = end;
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
        offset += writer->features[feature].count ? SECTION_SIZE : 0;
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
        if (writer->features[feature].count) {
            put_u64(&tail, offset);
            put_u64(&tail, writer->features[feature].count);
            offset += writer->features[feature].count;
        }
    }
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
        put_bytes(&tail, writer->features[feature].items, writer->features[feature].count);
    // A size of 0 would say that the recorder was killed.
    if (writer->data_size && write_at(writer, end, &tail))
        write_header(writer, true);
    for (size_t feature = 0; feature < FEATURE_COUNT; feature++)
        vector_free(&writer->features[feature]);
    vector_free(&writer->pending);
    vector_free(&writer->packed);
    ZSTD_freeCCtx(writer->compressor);
    writer->compressor = NULL;
}

void put_shareable_command(struct perf_writer *writer, const char *command)
{
    put_u32(&writer->features[FEATURE_SHAREABLE_COMMAND], SHAREABLE_COMMAND_VERSION);
    perf_put_counted_string(&writer->features[FEATURE_SHAREABLE_COMMAND], command);
}
