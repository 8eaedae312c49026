// Sorts the spooled events into a stream file for each CPU, in packets.
#include "formats/ctf/events.h"

#include "formats/ctf/layout.h"

enum { PACKET_SIZE = 1 << 20, RELEASE_INTERVAL = 32 << 20 };

// The layout must be the one that metadata.c declares.
struct __attribute__((packed)) packet_head {
    uint32_t magic, stream_class;
    uint64_t first_time, last_time, content_bits, packet_bits, discarded;
    uint32_t cpu;
};

struct stream {
    const struct spooled_event *next, *end;
    const struct file *spools;
    size_t spool_count;
    uint64_t earliest;
};

static int compare_events(const void *first, const void *second)
{
    const struct spooled_event *a = first, *b = second;
    if (a->cpu != b->cpu || a->time != b->time)
        return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->time, b->time);
    return a->position != b->position ? COMPARE(a->position, b->position) : COMPARE(a->offset, b->offset);
}

// Writes the events that have the same CPU as the next one.
static void write_stream(FILE *file, void *context)
{
    struct stream *stream = context;
    AUTO_FREE byte_buffer packet = {0};
    size_t resident = 0;
    for (uint32_t cpu = stream->next->cpu; stream->next < stream->end && stream->next->cpu == cpu;) {
        struct packet_head head = {CTF_MAGIC, .first_time = MAX(stream->next->time, stream->earliest), .cpu = cpu};
        packet.count = 0;
        put_zeros(&packet, sizeof head);
        for (; stream->next < stream->end && stream->next->cpu == cpu && packet.count < PACKET_SIZE; stream->next++) {
            const struct spooled_event *event = stream->next;
            head.last_time = MAX(event->time, stream->earliest);
            put_u32(&packet, event->class);
            put_u64(&packet, head.last_time);
            if (event->size)
                put_bytes(&packet, stream->spools[event->spool].bytes.data + event->offset, event->size);
        }
        head.content_bits = head.packet_bits = 8 * packet.count;
        memcpy(packet.items, &head, sizeof head);
        fwrite(packet.items, 1, packet.count, file);
        resident += packet.count;
        for (size_t i = 0; resident > RELEASE_INTERVAL && i < stream->spool_count; i++)
            file_release(&stream->spools[i], stream->spools[i].bytes);
        resident = resident > RELEASE_INTERVAL ? 0 : resident;
    }
}

bool ctf_write_streams(const struct ctf_trace *trace, spooled_events *events, const struct file *spools,
                       struct error *error)
{
    if (!events->count)
        return true;
    vector_sort(events, compare_events);
    struct stream stream = {events->items, events->items + events->count, spools, 0, UINT64_MAX};
    // What held before the recording is dated 0. At that time it would stretch every view back to the machine's boot.
    for_each (event, events) {
        stream.earliest = event->time ? MIN(stream.earliest, event->time - 1) : stream.earliest;
        stream.spool_count = MAX(stream.spool_count, event->spool + 1U);
    }
    stream.earliest = stream.earliest == UINT64_MAX ? 0 : stream.earliest;
    bool written = true;
    while (written && stream.next < stream.end) {
        struct short_text name;
        snprintf(name.text, sizeof name.text, "perf_stream_%u", stream.next->cpu);
        written = ctf_trace_add(trace, name.text, write_stream, &stream, error);
    }
    return written;
}
