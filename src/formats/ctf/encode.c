// Runs an encoder on each core, and spools the fields of their events to temporary files.
#include "formats/ctf/encoder.h"

#include <errno.h>

enum { MAX_CPUS = 8192, SPOOL_BUFFER_SIZE = 1 << 20 };

static void flush_spool(struct ctf_encoder *encoder)
{
    if (!encoder->failure && !write_all(encoder->descriptor, encoder->fields.items, encoder->fields.count))
        encoder->failure = errno;
    encoder->spooled += encoder->fields.count;
    encoder->fields.count = 0;
}

void ctf_end_event(struct ctf_encoder *encoder, size_t class)
{
    struct spooled_event *next = &encoder->next;
    next->class = (uint32_t) class;
    next->size = (uint32_t)(encoder->spooled + encoder->fields.count - next->offset);
    vector_push(&encoder->events, *next);
    next->offset += next->size;
    if (encoder->fields.count >= SPOOL_BUFFER_SIZE)
        flush_spool(encoder);
}

void ctf_begin_record(struct ctf_encoder *encoder, const struct record *record, uint64_t time, uint32_t cpu)
{
    encoder->next.time =
        time < INT64_MAX ? time : encoder->source->recording.last_time; // perf --off-cpu makes up times
    encoder->next.position = record->position;
    encoder->next.cpu = (uint16_t)(time && cpu < MAX_CPUS ? cpu : 0);
}

void ctf_put_text(struct ctf_encoder *encoder, const char *string)
{
    text_cut(&encoder->printable, 0);
    text_add_printable(&encoder->printable, string);
    put_string(&encoder->fields, text_string(&encoder->printable), 1);
}

bool ctf_is_selected(const struct ctf_encoder *encoder, const struct perf_sample *sample)
{
    const struct builder_context *context = &encoder->source->builder.context;
    return time_is_selected(context, sample->tid, sample->time, sample->cpu) &&
           (!selects_threads(&context->options->selection) ||
            thread_is_selected(context,
                               thread_key_at(context->module_map->tasks, sample->pid, sample->tid, sample->time)));
}

// Only the jobs that get work need a spool.
static void begin_encoder(struct ctf_encoder *encoder)
{
    if (encoder->stack_reader.recording)
        return;
    const struct builder_context *loaded = &encoder->source->builder.context;
    encoder->stack_reader =
        (struct perf_stack_reader){&encoder->source->recording, .ignores_joins = loaded->options->joining == JOIN_NONE};
    walker_init(&encoder->walker, loaded->module_map,
                (struct walker_options){loaded->expected_samples, .keeps_addresses = true, loaded->links});
    encoder->failure = (encoder->descriptor = create_temporary_file()) < 0 ? errno : 0;
}

// They are dated 0, as is all that held before the recording.
static void encode_runtime_frames(struct ctf_encoder *encoder)
{
    const struct runtime_frames *table = &encoder->source->recording.header.runtime_frames;
    begin_encoder(encoder);
    for_each (numbered, &table->frames) {
        const struct runtime_frame *frame = &numbered->frame;
        put_u64(&encoder->fields, runtime_frame_address(numbered->number));
        const uint32_t texts[] = {frame->name, frame->file, frame->runtime, frame->plumbing};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            ctf_put_text(encoder, texts[i] ? string_at(&table->strings, texts[i]) : CTF_NO_TEXT);
        put_u32(&encoder->fields, frame->line);
        put_u32(&encoder->fields, frame->flags);
        ctf_end_event(encoder, encoder->source->recording.header.events.count + CLASS_RUNTIME_FRAME);
    }
}

static void encode_chunk(void *context, struct chunk chunk, size_t index, unsigned job)
{
    (void)index;
    struct ctf_encoder *encoder = (struct ctf_encoder *)context + job;
    begin_encoder(encoder);
    for (struct record record; !encoder->failure && chunk_next_record(&chunk, &record);) {
        if (record.type == PERF_RECORD_SAMPLE)
            ctf_encode_sample(encoder, &record);
        else if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
            ctf_encode_switch(encoder, &record);
        else
            ctf_encode_task_change(encoder, &record);
    }
}

static void finish_encoder(struct ctf_encoder *encoder, spooled_events *events, frame_uses *uses, struct file *spool)
{
    flush_spool(encoder);
    if (!encoder->failure && !file_load(spool, encoder->descriptor))
        encoder->failure = errno;
    close_if_open(&encoder->descriptor);
    for_each (event, &encoder->events)
        vector_push(events, *event);
    for_each (use, &encoder->uses)
        vector_push(uses, *use);
    table_free(&encoder->uses);
    table_free(&encoder->inherited);
    walker_free(&encoder->walker);
    string_table_free(&encoder->strings);
    vector_free(&encoder->stack.addresses);
    vector_free(&encoder->chain);
    vector_free(&encoder->text);
    vector_free(&encoder->printable);
    vector_free(&encoder->fields);
    vector_free(&encoder->events);
}

int ctf_encode_events(struct perf_loader *source, spooled_events *events, frame_uses *uses, struct file *spools)
{
    AUTO_FREE struct ctf_encoder *encoders = allocate(source->options->jobs, sizeof *encoders);
    AUTO_FREE uint32_t *forks = find_forks(&source->recording.tasks);
    for (unsigned i = 0; i < source->options->jobs; i++)
        encoders[i] = (struct ctf_encoder){.source = source, .forks = forks, .next.spool = (uint16_t)i};
    encode_runtime_frames(encoders);
    record_source_for_each_chunk(&source->recording.source, source->options->jobs, &source->options->progress,
                                 "converting", encode_chunk, encoders);
    for (unsigned i = 1; i < source->options->jobs; i++)
        for_each (inherited, &encoders[i].inherited)
            table_intern(&encoders->inherited, inherited);
    ctf_encode_inherited_maps(encoders);
    int failure = 0;
    for (unsigned i = 0; i < source->options->jobs; i++) {
        if (encoders[i].stack_reader.recording)
            finish_encoder(&encoders[i], events, uses, &spools[i]);
        failure = failure ? failure : encoders[i].failure;
    }
    return failure;
}
