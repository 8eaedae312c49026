#include "formats/perf/runtime_frames.h"

#include "formats/perf/format.h"

// A record's four texts must fit in it.
enum { LONGEST_TEXT = 8192 };

void runtime_frame_write(byte_buffer *records, uint64_t event_id, const struct string_table *strings,
                         struct numbered_runtime_frame numbered)
{
    const struct runtime_frame *frame = &numbered.frame;
    size_t start = records->count;
    put_bytes(records, &(struct perf_event_header){.type = RECORD_EVENT_UPDATE}, RECORD_HEADER_SIZE);
    put_u64(records, EVENT_UPDATE_RUNTIME_FRAME);
    put_u64(records, event_id);
    put_u32(records, numbered.number);
    put_u32(records, frame->line);
    put_u32(records, frame->flags);
    const uint32_t texts[] = {frame->name, frame->file, frame->runtime, frame->plumbing};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_bytes(records, string_at(strings, texts[i]), MIN(string_length_at(strings, texts[i]), LONGEST_TEXT));
        put_zeros(records, 1);
    }
    put_zeros(records, (start - records->count) % 8);
    uint16_t size = (uint16_t)(records->count - start);
    memcpy(records->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void runtime_frame_read(struct runtime_frames *table, struct cursor body)
{
    uint32_t number = read_u32(&body);
    struct runtime_frame frame = {.line = read_u32(&body)};
    frame.flags = read_u32(&body);
    frame.name = intern_string(&table->strings, read_string(&body));
    frame.file = intern_string(&table->strings, read_string(&body));
    frame.runtime = intern_string(&table->strings, read_string(&body));
    frame.plumbing = intern_string(&table->strings, read_string(&body));
    if (!body.failed)
        table_entry(&table->frames, &number)->frame = frame;
}
