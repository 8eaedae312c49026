// Decodes samples, runtime frames and context switches. See decoder.h.
#include "formats/ctf/decoder.h"

#include "base/text.h"
#include "formats/perf/runtime_frames.h"
#include "formats/perf/unwound.h"
#include "process/location.h"

// A callchain and raw data of these sizes fit in one record together.
enum { MAX_CHAIN_LENGTH = 4096, MAX_RAW_SIZE = 30000, FLUSH_SIZE = 1 << 20 };
_Static_assert(MAX_CHAIN_LENGTH * sizeof(uint64_t) + MAX_RAW_SIZE + 128 <= UINT16_MAX, "a record's size has 16 bits");

static bool has_cpus(const struct ctf_decoder *decoder, uint32_t event)
{
    return decoder->events.items[event].attribute.sample_type & PERF_SAMPLE_CPU;
}

void end_side_record(struct ctf_decoder *decoder, size_t start, uint32_t pid, uint32_t tid, uint64_t time, uint32_t cpu)
{
    byte_buffer *out = &decoder->writer.pending;
    put_bytes(out, (uint32_t[]){pid, tid}, 2 * sizeof(uint32_t));
    put_u64(out, time);
    if (has_cpus(decoder, decoder->side_event))
        put_bytes(out, (uint32_t[]){cpu, 0}, 2 * sizeof(uint32_t));
    put_u64(out, decoder->side_event + UINT64_C(1));
    perf_end_record(out, start);
}

// Moves the outer frames of a chain that is too long into the joins, or else cuts it.
static void shorten_chain(struct ctf_decoder *decoder, bool is_unwound)
{
    number_vector *chain = &decoder->chain;
    uint64_t last = *vector_last(chain), caller = NONE;
    bool is_whole = is_unwound && (!is_cut_mark(last) || (uint32_t)last == CTF_EMPTY_JOIN);
    for (size_t i = chain->count - is_cut_mark(last); is_whole && i-- >= MAX_CHAIN_LENGTH;)
        caller = table_intern(&decoder->joins, (&(struct join_entry){chain->items[i], caller})) + UINT64_C(1);
    if (is_whole) // the entry that a mark refers to only leads to the frames
        caller = table_intern(&decoder->joins, (&(struct join_entry){0, caller})) + UINT64_C(1);
    chain->count = MAX_CHAIN_LENGTH;
    if (is_unwound)
        *vector_last(chain) = cut_mark(CUT_COPY_ENDED, (uint32_t)caller);
}

static void find_chain(struct ctf_decoder *decoder, const struct perf_event_attr *attribute)
{
    const number_vector none = {0};
    const number_vector *given = has_field(decoder, PERF_CALLCHAIN)
                                     ? &decoder->event->values[decoder->class->places[PERF_CALLCHAIN]].numbers
                                     : &none;
    decoder->chain.count = 0;
    if (has_field(decoder, PERF_KERNEL_DEPTH)) {
        struct ctf_stack stack = {*given, id_in(decoder, PERF_KERNEL_DEPTH),
                                  (uint8_t)number_or(decoder, PERF_STACK_END, 0)};
        ctf_stack_to_callchain(&stack, &decoder->chain);
    } else {
        for_each (entry, given)
            vector_push(&decoder->chain, *entry);
    }
    if (decoder->chain.count > MAX_CHAIN_LENGTH)
        shorten_chain(decoder, attribute->sample_max_stack == UNWOUND_MAX_STACK);
}

// perf's conversion does not say whether a sample is the kernel's.
static uint16_t mode_of(const struct ctf_decoder *decoder)
{
    uint64_t first = decoder->chain.count ? decoder->chain.items[0] : 0, ip = number_or(decoder, PERF_IP, 0);
    bool in_kernel = first >= (uint64_t)PERF_CONTEXT_MAX ? first == (uint64_t)PERF_CONTEXT_KERNEL
                                                         : ip >> 63 || (decoder->is_32_bit && ip >= 0xc0000000);
    return number_or(decoder, PERF_CPUMODE, in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) &
           PERF_RECORD_MISC_CPUMODE_MASK;
}

static void put_raw_data(struct ctf_decoder *decoder)
{
    byte_buffer *out = &decoder->writer.pending;
    const struct decoded_class *class = decoder->class;
    size_t start = out->count + sizeof(uint32_t);
    put_zeros(out, sizeof(uint32_t) + 8 * class->raw_fields.count);
    for (size_t i = 0; i < class->raw_fields.count; i++) {
        struct raw_field field = class->raw_fields.items[i];
        const struct ctf_value *value = &decoder->event->values[field.place];
        size_t offset = out->count - start,
               size = field.kind == CTF_TEXT ? strlen(value->text) : value->numbers.count * sizeof(uint64_t);
        size = MIN(size, MAX_RAW_SIZE - offset);
        put_bytes(out, field.kind == CTF_TEXT ? (const void *)value->text : value->numbers.items, size);
        if (field.kind == CTF_NUMBER)
            memcpy(out->items + start + 8 * i, &value->number, sizeof value->number);
        else
            memcpy(out->items + start + 8 * i, &(uint32_t){(uint32_t)(size << 16 | offset)}, sizeof(uint32_t));
    }
    put_zeros(out, -out->count % 8);
    memcpy(out->items + start - sizeof(uint32_t), &(uint32_t){(uint32_t)(out->count - start)}, sizeof(uint32_t));
}

static void decode_sample(struct ctf_decoder *decoder, uint32_t cpu)
{
    const struct perf_event_attr *attribute = &decoder->events.items[decoder->class->event].attribute;
    byte_buffer *out = &decoder->writer.pending;
    find_chain(decoder, attribute);
    uint16_t mode = mode_of(decoder);
    size_t start = perf_begin_record(out, PERF_RECORD_SAMPLE, mode);
    put_u64(out, decoder->class->event + UINT64_C(1));
    put_u64(out, number_or(decoder, PERF_IP, 0));
    put_bytes(out, (uint32_t[]){id_in(decoder, PERF_PID), id_in(decoder, PERF_TID)}, 2 * sizeof(uint32_t));
    put_u64(out, decoder->event->time);
    if (has_cpus(decoder, decoder->class->event))
        put_bytes(out, (uint32_t[]){cpu, 0}, 2 * sizeof(uint32_t));
    put_u64(out, number_or(decoder, PERF_PERIOD, attribute->freq ? 1 : MAX(attribute->sample_period, 1)));
    if (attribute->sample_type & PERF_SAMPLE_CALLCHAIN) {
        put_u64(out, decoder->chain.count);
        put_bytes(out, decoder->chain.items, decoder->chain.count * sizeof(uint64_t));
        decoder->findings->has_user_samples |= mode == PERF_RECORD_MISC_USER;
        decoder->findings->has_user_frames |= mode == PERF_RECORD_MISC_USER && decoder->chain.count;
    }
    if (attribute->sample_type & PERF_SAMPLE_RAW)
        put_raw_data(decoder);
    perf_end_record(out, start);
    if (!decoder->has_names)
        note_names(decoder);
}

static void decode_switch(struct ctf_decoder *decoder, uint32_t cpu)
{
    byte_buffer *out = &decoder->writer.pending;
    const uint32_t other[] = {id_in(decoder, OTHER_PID), id_in(decoder, OTHER_TID)};
    uint16_t misc = (number_or(decoder, IS_OUT, 0) ? PERF_RECORD_MISC_SWITCH_OUT : 0) |
                    (number_or(decoder, IS_PREEMPTED, 0) ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
    size_t start = perf_begin_record(out, other[1] == NONE ? PERF_RECORD_SWITCH : PERF_RECORD_SWITCH_CPU_WIDE, misc);
    put_bytes(out, other, other[1] == NONE ? 0 : sizeof other);
    end_side_record(decoder, start, id_in(decoder, PERF_PID), id_in(decoder, PERF_TID), decoder->event->time, cpu);
}

static uint32_t intern_text(struct ctf_decoder *decoder, enum known_field field)
{
    const char *text = text_in(decoder, field);
    return equal_strings(text, CTF_NO_TEXT) ? 0 : intern_string(&decoder->strings, text);
}

static void decode_runtime_frame(struct ctf_decoder *decoder)
{
    uint64_t address = number_or(decoder, ADDRESS, 0);
    struct runtime_frame frame = {
        .name = intern_string(&decoder->strings, text_in(decoder, NAME)),
        .file = intern_text(decoder, FILENAME),
        .line = (uint32_t)number_or(decoder, LINE, 0),
        .runtime = intern_text(decoder, RUNTIME),
        .plumbing = intern_text(decoder, PLUMBING),
        .flags = (uint32_t)number_or(decoder, FLAGS, 0),
    };
    if (is_runtime_address(address))
        runtime_frame_write(&decoder->writer.pending, decoder->events.items[0].ids.items[0], &decoder->strings,
                            (struct numbered_runtime_frame){runtime_frame_number(address), frame});
}

bool ctf_decode_event(void *context, const struct ctf_event *event)
{
    struct ctf_decoder *decoder = context;
    decoder->event = event;
    decoder->class = &decoder->classes.items[event->class];
    uint32_t cpu = (uint32_t)number_or(decoder, PERF_CPU, has_cpus(decoder, decoder->class->event) ? event->cpu : NONE);
    if (decoder->class->record == PERF_RECORD_SAMPLE)
        decode_sample(decoder, cpu);
    else if (decoder->class->record == PERF_RECORD_SWITCH)
        decode_switch(decoder, cpu);
    else if (decoder->class->record == RECORD_EVENT_UPDATE)
        decode_runtime_frame(decoder);
    else if (decoder->class->record)
        decode_task_event(decoder, cpu);
    if (decoder->writer.pending.count >= FLUSH_SIZE)
        perf_writer_flush(&decoder->writer);
    return ++decoder->findings->event_count < decoder->most_events;
}

int ctf_decode_finish(struct ctf_decoder *decoder)
{
    if (decoder->has_begun) {
        finish_tasks(decoder);
        byte_buffer *joins = &decoder->writer.features[FEATURE_JOINS];
        put_bytes(joins, &(struct join){CTF_EMPTY_JOIN, NONE, 0}, sizeof(struct join));
        for (uint32_t i = 0; i < decoder->joins.count; i++) {
            struct join join = {i + 1, (uint32_t)decoder->joins.items[i].caller, decoder->joins.items[i].address};
            put_bytes(joins, &join, sizeof join);
        }
        perf_writer_finish(&decoder->writer);
    }
    for_each (event, &decoder->events)
        vector_free(&event->ids);
    for_each (class, &decoder->classes)
        vector_free(&class->raw_fields);
    vector_free(&decoder->events);
    vector_free(&decoder->classes);
    vector_free(&decoder->chain);
    vector_free(&decoder->bare_maps);
    vector_free(&decoder->names);
    table_free(&decoder->joins);
    table_free(&decoder->threads);
    string_table_free(&decoder->strings);
    return decoder->writer.failure;
}
