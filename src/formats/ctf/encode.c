#include "formats/ctf/encoder.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_CPUS = 8192, SPOOL_BUFFER_SIZE = 1 << 20 };

static void flush_spool(struct encoder *encoder)
{
    if (!encoder->failure && !write_all(encoder->descriptor, encoder->fields.items, encoder->fields.count))
        encoder->failure = errno;
    encoder->spooled += encoder->fields.count;
    encoder->fields.count = 0;
}

void end_event(struct encoder *encoder, size_t class)
{
    struct spooled_event *next = &encoder->next;
    next->class = (uint32_t) class;
    next->size = (uint32_t)(encoder->spooled + encoder->fields.count - next->offset);
    vector_push(&encoder->events, *next);
    next->offset += next->size;
    if (encoder->fields.count >= SPOOL_BUFFER_SIZE)
        flush_spool(encoder);
}

void date_events(struct encoder *encoder, const struct record *record, uint64_t time, uint32_t cpu)
{
    encoder->next.time = time < INT64_MAX ? time : encoder->source->recording->last_time; // as perf --off-cpu's are not
    encoder->next.position = record->position;
    encoder->next.cpu = (uint16_t)(time && cpu < MAX_CPUS ? cpu : 0);
}

void put_text(struct encoder *encoder, const char *string)
{
    text_cut(&encoder->printable, 0);
    text_add_printable(&encoder->printable, string);
    put_string(&encoder->fields, text_string(&encoder->printable), 1);
}

static void encode_chunk(void *context, size_t index, unsigned worker)
{
    struct encoder *encoder = (struct encoder *)context + worker;
    const struct ctf_source *source = encoder->source;
    if (!encoder->walker.recording) {
        walker_init(&encoder->walker, source->recording, source->module_map);
        encoder->walker.keeps_addresses = true;
        encoder->walker.ignores_joins = !source->links;
        encoder->failure = (encoder->descriptor = create_temporary_file()) < 0 ? errno : 0;
    }
    struct chunk chunk = record_source_take(&source->recording->source, index, &encoder->records);
    struct bytes extent = {chunk.records.next, cursor_left(&chunk.records)};
    for (struct record record; !encoder->failure && chunk_next_record(&chunk, &record);) {
        if (record.type == PERF_RECORD_SAMPLE)
            encode_sample(encoder, &record);
        else if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
            encode_switch(encoder, &record);
        else
            encode_task_change(encoder, &record);
    }
    if (chunk.file)
        file_release(chunk.file, extent);
    report_progress(source->progress, "converting", index, source->recording->source.chunks.count);
}

static void finish_encoder(struct encoder *encoder, spooled_events *events, struct file *spool)
{
    flush_spool(encoder);
    if (!encoder->failure && !file_load(spool, encoder->descriptor))
        encoder->failure = errno;
    if (encoder->descriptor >= 0)
        close(encoder->descriptor);
    for_each (event, &encoder->events)
        vector_push(events, *event);
    walker_free(&encoder->walker);
    string_table_free(&encoder->strings);
    vector_free(&encoder->stack.addresses);
    vector_free(&encoder->chain);
    vector_free(&encoder->text);
    vector_free(&encoder->printable);
    vector_free(&encoder->records);
    vector_free(&encoder->fields);
    vector_free(&encoder->events);
}

int encode_events(const struct ctf_source *source, spooled_events *events, struct file *spools)
{
    struct encoder *encoders = allocate(source->jobs, sizeof *encoders);
    for (unsigned i = 0; i < source->jobs; i++)
        encoders[i] = (struct encoder){.source = source, .next.spool = (uint16_t)i};
    record_source_rewind(&source->recording->source);
    parallel_for(source->jobs, source->recording->source.chunks.count, encode_chunk, encoders);
    int failure = 0;
    for (unsigned i = 0; i < source->jobs; i++) {
        if (encoders[i].walker.recording)
            finish_encoder(&encoders[i], events, &spools[i]);
        failure = failure ? failure : encoders[i].failure;
    }
    free(encoders);
    return failure;
}
