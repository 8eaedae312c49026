#include "record/perf_event/delta_samples.h"

#include "formats/perf/writer.h"
#include "record/ptrace/tracer.h"

static struct stack_page *slot_of(struct delta_samples *deltas, uint64_t cpu, uint64_t address)
{
    struct delta_cpu *kept = table_entry(&deltas->cpus, &cpu);
    if (!kept->slots)
        kept->slots = allocate(KEPT_STACK_PAGES, sizeof *kept->slots);
    return &kept->slots[stack_page_slot(address)];
}

void delta_samples_keep_page(struct delta_samples *deltas, uint64_t cpu, struct bytes output)
{
    struct cursor content = cursor_over(output, false),
                  address = cursor_at(output, offsetof(struct stack_page, address), false);
    read_into(&content, slot_of(deltas, cpu, read_u64(&address)), sizeof(struct stack_page));
}

// Appends a stack copy as a sample has it. It has room to spare, which tells the unwinder that it was not cut.
static void put_stack(struct delta_samples *deltas, uint64_t cpu, const struct stack_delta *delta, struct bytes top)
{
    byte_buffer *out = &deltas->sample;
    uint64_t size = top.size, room = (delta->size / sizeof room + 1) * sizeof room;
    put_u64(out, room);
    put_bytes(out, top.data, top.size);
    while (size < delta->size) {
        const struct stack_page *page = slot_of(deltas, cpu, delta->start + size);
        if (page->address != delta->start + size)
            break;
        size_t part = MIN(delta->size - size, sizeof page->words);
        put_bytes(out, page->words, part);
        size += part;
    }
    put_zeros(out, room - size);
    put_u64(out, size);
}

// Begins a user callchain. `registers` starts at their ABI. Returns false for a thread that has no user part.
static bool put_user_leaf(byte_buffer *out, struct cursor registers)
{
    if (read_u64(&registers) == PERF_SAMPLE_REGS_ABI_NONE)
        return false;
    cursor_skip(&registers, SAMPLED_PROGRAM_COUNTER * sizeof(uint64_t));
    put_u64(out, (uint64_t)PERF_CONTEXT_USER);
    put_u64(out, read_u64(&registers));
    return true;
}

// Writes a sample up to the entries of its callchain, and returns where those start.
static size_t begin_sample(byte_buffer *out, const struct record *record, struct common_sample_fields fields,
                           bool has_period)
{
    out->count = 0;
    perf_begin_record(out, record->type, record->misc);
    put_bytes(out, &fields, has_period ? sizeof fields : offsetof(struct common_sample_fields, period));
    put_u64(out, 0);
    return out->count;
}

static void end_callchain(byte_buffer *out, size_t start)
{
    uint64_t length = (out->count - start) / sizeof length;
    memcpy(out->items + start - sizeof length, &length, sizeof length);
}

static struct record with_body(struct record record, const byte_buffer *bytes)
{
    record.body = cursor_at(bytes_of(bytes), RECORD_HEADER_SIZE, false);
    return record;
}

uint64_t delta_samples_expand(struct delta_samples *deltas, const struct record *record, struct record *sample)
{
    struct cursor body = record->body;
    struct common_sample_fields fields;
    struct stack_delta delta;
    read_into(&body, &fields, sizeof fields);
    struct cursor raw = read_part(&body, read_u32(&body));
    read_into(&raw, &delta, sizeof delta);
    struct bytes kernel_chain = read_bytes(&raw, delta.chain_size);
    fields.id = delta.id;
    fields.period = delta.period;

    byte_buffer *out = &deltas->sample;
    size_t chain = begin_sample(out, record, fields, delta.has_period);
    struct cursor entries = cursor_over(kernel_chain, false);
    if (kernel_chain.size && read_u64(&entries) != (uint64_t)PERF_CONTEXT_KERNEL) // Only some kernels give the marker.
        put_u64(out, (uint64_t)PERF_CONTEXT_KERNEL);
    put_bytes(out, kernel_chain.data, kernel_chain.size);
    put_user_leaf(out, body);
    end_callchain(out, chain);
    put_bytes(out, body.next, cursor_left(&body));
    put_stack(deltas, fields.cpu, &delta, read_bytes(&raw, delta.top_size));
    *sample = with_body(*record, out);
    return delta.id;
}

void delta_samples_keep_chain(struct delta_samples *deltas, const struct common_sample_fields *fields,
                              struct bytes output)
{
    struct cursor content = cursor_at(output, offsetof(struct user_chain, count), false);
    struct bytes callers = read_array(&content, read_u32(&content), sizeof(uint64_t));
    struct delta_cpu *kept = table_entry(&deltas->cpus, &fields->cpu);
    kept->chain_tid = fields->tid;
    kept->user_callers.count = 0;
    put_bytes(&kept->user_callers, callers.data, callers.size);
}

// The unused part of the copy's room is left out.
static void copy_registers_and_stack(byte_buffer *out, struct cursor body)
{
    const uint8_t *start = body.next;
    if (read_u64(&body) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_skip(&body, SAMPLED_REGISTERS * sizeof(uint64_t));
    put_bytes(out, start, (size_t)(body.next - start));
    struct bytes copy = read_bytes(&body, read_u64(&body));
    uint64_t used = read_u64(&body), room = MIN(copy.size, (used / sizeof room + 1) * sizeof room);
    put_u64(out, room);
    if (room) {
        put_bytes(out, copy.data, room);
        put_u64(out, used);
    }
}

void delta_samples_add_chain(struct delta_samples *deltas, const struct record *record, bool has_period,
                             struct record *sample)
{
    struct cursor body = record->body;
    struct common_sample_fields fields = {0};
    read_into(&body, &fields, has_period ? sizeof fields : offsetof(struct common_sample_fields, period));
    struct bytes kernel_chain = read_array(&body, read_u64(&body), sizeof(uint64_t));
    struct delta_cpu *kept = table_entry(&deltas->cpus, &fields.cpu);

    byte_buffer *out = &deltas->sample;
    size_t chain = begin_sample(out, record, fields, has_period);
    put_bytes(out, kernel_chain.data, kernel_chain.size);
    if (put_user_leaf(out, body) && kept->chain_tid == fields.tid)
        put_bytes(out, kept->user_callers.items, kept->user_callers.count);
    kept->chain_tid = 0;
    end_callchain(out, chain);
    copy_registers_and_stack(out, body);
    *sample = with_body(*record, out);
}

void delta_samples_free(struct delta_samples *deltas)
{
    for_each (kept, &deltas->cpus) {
        free(kept->slots);
        vector_free(&kept->user_callers);
    }
    table_free(&deltas->cpus);
    vector_free(&deltas->sample);
}
