// Encodes samples, with their unwound stacks and their tracepoints' fields.
#include "formats/ctf/encoder.h"

static void note_runtime_frames(struct ctf_encoder *encoder, uint32_t pid)
{
    for_each (address, &encoder->stack.addresses)
        if (is_runtime_address(*address))
            table_intern(&encoder->uses, (&(struct frame_use){pid, runtime_frame_number(*address)}));
}

static void find_stack(struct ctf_encoder *encoder, const struct perf_sample *source)
{
    struct stack_sample sample;
    perf_stack_read(&encoder->stack_reader, source, source->time, &sample);
    const struct stack *walked = walker_walk(&encoder->walker, &sample);
    struct ctf_stack *stack = &encoder->stack;
    stack->kernel_depth = (uint32_t)walked->kernel_depth;
    stack->addresses.count = 0;
    // Callers were looked up within their calls, and the trace has their return addresses.
    for (size_t i = 0; i < walked->addresses.count; i++)
        vector_push(&stack->addresses, walked->addresses.items[i] + (i != 0 && i != walked->kernel_depth));
    if (!stack->addresses.count)
        vector_push(&stack->addresses, source->ip);
    note_runtime_frames(encoder, source->pid);
    note_inherited_mappings(&encoder->inherited, &encoder->source->recording.tasks, encoder->forks, source->pid,
                            source->time, &stack->addresses);
    bool is_unwound = ctf_has_unwound_stacks(&encoder->source->recording.header.events.items[source->event]);
    stack->end = walked->end == STACK_JOINED                        ? CTF_STACK_JOINED
                 : walked->end == STACK_COPY_ENDED                  ? CUT_COPY_ENDED
                 : walked->end == STACK_COPY_STOPPED                ? CUT_COPY_STOPPED
                 : is_unwound && walked->end == STACK_BROKEN_UNWIND ? CUT_BROKEN
                                                                    : 0;
}

static void put_tracepoint_field(struct ctf_encoder *encoder, const struct trace_field *field, struct cursor raw)
{
    if (field->kind == FIELD_STRING) {
        text_cut(&encoder->text, 0);
        trace_field_add_text(field, raw, &encoder->text);
        ctf_put_text(encoder, text_string(&encoder->text));
        return;
    }
    struct cursor contents = trace_field_contents(field, raw);
    size_t count = (field->place == PLACE_FIXED ? field->size : cursor_left(&contents)) / field->item_size;
    if (field->place != PLACE_FIXED)
        put_u32(&encoder->fields, (uint32_t)count);
    for (; count > 0; count--) {
        uint64_t item = trace_field_item(field, &contents);
        if (ctf_is_wide(field))
            put_u64(&encoder->fields, item);
        else
            put_u32(&encoder->fields, (uint32_t)item);
    }
}

static void put_sample_head(byte_buffer *out, uint64_t fields, const struct perf_sample *sample, uint64_t period)
{
    static const uint64_t last_fields[] = {PERF_SAMPLE_WEIGHT, PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_TRANSACTION};
    if (fields & PERF_SAMPLE_IP)
        put_u64(out, sample->ip);
    if (fields & PERF_SAMPLE_TID)
        put_bytes(out, (uint32_t[]){sample->tid, sample->pid}, 2 * sizeof(uint32_t));
    if (fields & PERF_SAMPLE_ID)
        put_u64(out, sample->id);
    if (fields & PERF_SAMPLE_STREAM_ID)
        put_u64(out, sample->stream_id);
    if (fields & PERF_SAMPLE_PERIOD)
        put_u64(out, period);
    struct cursor rest = sample->rest;
    for (size_t i = 0; i < COUNT_OF(last_fields); i++) {
        bool is_struct = last_fields[i] == PERF_SAMPLE_WEIGHT && fields & PERF_SAMPLE_WEIGHT_STRUCT;
        if (fields & last_fields[i])
            put_u64(out, read_u64(&rest) & (is_struct ? UINT32_MAX : UINT64_MAX));
    }
}

// `number` is the sample's event, or another of its group.
static void put_sample(struct ctf_encoder *encoder, const struct perf_sample *sample, uint32_t number, uint64_t period)
{
    const struct perf_header *header = &encoder->source->recording.header;
    const struct perf_event *event = &header->events.items[number];
    byte_buffer *out = &encoder->fields;
    uint64_t fields = ctf_written_fields(event);
    put_sample_head(out, fields, sample, period);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        find_stack(encoder, sample);
        const number_vector *chain = &encoder->stack.addresses;
        if (event->type == PERF_TYPE_TRACEPOINT) {
            ctf_stack_to_callchain(&encoder->stack, &encoder->chain);
            chain = &encoder->chain;
        }
        put_u32(out, (uint32_t)chain->count);
        put_bytes(out, chain->items, chain->count * sizeof *chain->items);
    }
    const struct tracepoint *tracepoint = perf_header_tracepoint(header, number);
    if (event->type != PERF_TYPE_TRACEPOINT) {
        put_u32(out, encoder->stack.kernel_depth);
        put_u8(out, encoder->stack.end);
        put_u8(out, sample->mode);
    } else if (tracepoint && event->sample_type & PERF_SAMPLE_RAW) {
        struct cursor raw = number == sample->event ? sample->raw : cursor_over((struct bytes){0}, false);
        for_each (field, &tracepoint->fields)
            put_tracepoint_field(encoder, field, raw);
    }
    ctf_end_event(encoder, number);
}

void ctf_encode_sample(struct ctf_encoder *encoder, const struct record *record)
{
    const struct recording *recording = &encoder->source->recording;
    struct perf_sample sample;
    if (!perf_sample_read(&recording->header, record, SAMPLE_WHOLE, &sample) || !ctf_is_selected(encoder, &sample))
        return;
    ctf_begin_record(encoder, record, sample.time, sample.cpu);
    struct counter_step own;
    struct counter_steps steps = recording_counter_steps(recording, record, &sample, &own);
    for_each (step, &steps)
        put_sample(encoder, &sample, step->event, step->growth);
}
