#include "formats/perf/sample.h"

static size_t size_of_fields(uint64_t type, uint64_t fields)
{
    size_t size = 0;
    for (uint64_t present = type & fields; present; present &= present - 1)
        size += sizeof(uint64_t);
    return size;
}

// perf makes sure that all events have their id in the same place.
static uint32_t event_of_sample(const struct perf_header *header, struct cursor body)
{
    if (header->events.count <= 1)
        return header->events.count ? 0 : NONE;
    uint64_t type = header->events.items[0].sample_type;
    if (!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) || !header->ids.count)
        return 0;
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        cursor_skip(&body,
                    size_of_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
    uint64_t id = read_u64(&body);
    return id ? perf_header_event_of(header, id) : 0;
}

static uint64_t period_without_field(const struct perf_event *event)
{
    if (!perf_event_has(event, ATTRIBUTE_FREQUENCY))
        return MAX(event->period, 1);
    bool clock = event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
    return clock && event->period ? 1000000000 / event->period : 1;
}

static void read_thread_and_time(struct cursor *body, uint64_t type, struct perf_sample *sample)
{
    sample->pid = type & PERF_SAMPLE_TID ? read_u32(body) : NONE;
    sample->tid = type & PERF_SAMPLE_TID ? read_u32(body) : NONE;
    sample->time = type & PERF_SAMPLE_TIME ? read_u64(body) : 0;
}

static void read_cpu(struct cursor *body, uint64_t type, struct perf_sample *sample)
{
    sample->cpu = type & PERF_SAMPLE_CPU ? read_u32(body) : NONE;
    cursor_skip(body, type & PERF_SAMPLE_CPU ? 4 : 0);
}

static struct cursor read_items(struct cursor *body, uint64_t count, size_t size)
{
    return cursor_over(read_array(body, count, size), body->swap);
}

static struct cursor read_counters(struct cursor *body, uint64_t format)
{
    size_t times = size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t entry = sizeof(uint64_t) + size_of_fields(format, PERF_FORMAT_ID | PERF_FORMAT_LOST);
    if (!(format & PERF_FORMAT_GROUP))
        return read_part(body, entry + times);
    uint64_t count = read_u64(body);
    cursor_skip(body, times);
    return read_items(body, count, entry);
}

static void read_branches(struct cursor *body, const struct perf_event *event, struct perf_sample *sample)
{
    uint64_t count = read_u64(body);
    cursor_skip(body, event->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX ? 8 : 0);
    sample->branches = read_items(body, count, sizeof(struct perf_branch_entry));
    if (event->branch_sample_type & BRANCH_SAMPLE_COUNTERS)
        read_array(body, count, sizeof(uint64_t));
}

static void read_stack_copy(struct cursor *body, struct perf_sample *sample)
{
    uint64_t room = read_u64(body);
    struct cursor copy = read_part(body, room);
    uint64_t used = room ? read_u64(body) : 0;
    sample->stack = read_part(&copy, MIN(used, room));
    sample->stack_is_cut = used >= room;
}

// The payload has the thread, its time off the CPU and its user stack. The sample is taken when that time ends.
static bool read_off_cpu_payload(struct perf_sample *sample)
{
    struct cursor payload = sample->raw;
    sample->pid = read_u32(&payload);
    sample->tid = read_u32(&payload);
    sample->period = read_u64(&payload);
    sample->callchain = read_items(&payload, read_u64(&payload), sizeof(uint64_t));
    sample->time -= sample->time < INT64_MAX ? MIN(sample->period, sample->time) : 0;
    sample->mode = PERF_RECORD_MISC_USER;
    sample->ip = 0;
    sample->raw.end = sample->raw.next;
    return !payload.failed && sample->period <= LONGEST_PERIOD;
}

FLATTENED bool perf_sample_read(const struct perf_header *header, const struct record *record, enum sample_part part,
                                struct perf_sample *sample)
{
    struct cursor body = record->body;
    sample->event = event_of_sample(header, body);
    if (sample->event == NONE)
        return false;
    const struct perf_event *event = &header->events.items[sample->event];
    uint64_t type = event->sample_type;
    const struct cursor nothing = cursor_over((struct bytes){0}, body.swap);
    sample->mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->id = type & PERF_SAMPLE_IDENTIFIER ? read_u64(&body) : 0;
    sample->ip = type & PERF_SAMPLE_IP ? read_u64(&body) : 0;
    read_thread_and_time(&body, type, sample);
    cursor_skip(&body, size_of_fields(type, PERF_SAMPLE_ADDR));
    sample->id = type & PERF_SAMPLE_ID ? read_u64(&body) : sample->id;
    sample->stream_id = type & PERF_SAMPLE_STREAM_ID ? read_u64(&body) : 0;
    read_cpu(&body, type, sample);
    sample->period = type & PERF_SAMPLE_PERIOD ? read_u64(&body) : period_without_field(event);
    sample->counters = type & PERF_SAMPLE_READ ? read_counters(&body, event->read_format) : nothing;
    if (sample->period > LONGEST_PERIOD)
        cursor_fail(&body);
    if (part == SAMPLE_HEAD)
        return !body.failed;

    sample->callchain = type & PERF_SAMPLE_CALLCHAIN ? read_items(&body, read_u64(&body), sizeof(uint64_t)) : nothing;
    sample->raw = type & PERF_SAMPLE_RAW ? read_part(&body, read_u32(&body)) : nothing;
    sample->branches = nothing;
    sample->registers = nothing;
    sample->stack = nothing;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(&body, event, sample);
    sample->register_abi = type & PERF_SAMPLE_REGS_USER ? read_u64(&body) : PERF_SAMPLE_REGS_ABI_NONE;
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
        sample->registers = read_part(&body, size_of_fields(event->user_registers, UINT64_MAX));
    sample->stack_is_cut = false;
    if (type & PERF_SAMPLE_STACK_USER)
        read_stack_copy(&body, sample);
    sample->rest = body;
    return !body.failed && (!perf_event_has_off_cpu_payload(event) || read_off_cpu_payload(sample));
}

static uint32_t event_of_trailer(const struct perf_header *header, struct cursor body)
{
    uint64_t type = header->events.items[0].sample_type;
    if (header->events.count == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
        return 0;
    size_t after = type & PERF_SAMPLE_IDENTIFIER ? 0 : size_of_fields(type, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    cursor_skip(&body, cursor_left(&body) - after - sizeof(uint64_t));
    uint32_t event = perf_header_event_of(header, read_u64(&body));
    return event == NONE ? 0 : event; // records that perf synthesized have no id
}

size_t perf_sample_read_trailer(const struct perf_header *header, const struct record *record,
                                struct perf_sample *sample)
{
    *sample = (struct perf_sample){.pid = NONE, .tid = NONE, .cpu = NONE};
    if (!header->events.count || !perf_event_has(&header->events.items[0], ATTRIBUTE_SAMPLE_ID_ALL))
        return 0;
    struct cursor body = record->body;
    sample->event = event_of_trailer(header, body);
    uint64_t type = header->events.items[sample->event].sample_type;
    size_t size = size_of_fields(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                           PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    if (!cursor_skip(&body, cursor_left(&body) - size))
        return 0;
    read_thread_and_time(&body, type, sample);
    cursor_skip(&body, size_of_fields(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    read_cpu(&body, type, sample);
    return size;
}

bool perf_sample_next_counter(const struct perf_header *header, struct perf_sample *sample, struct counter *counter)
{
    struct cursor *values = &sample->counters;
    if (!cursor_left(values))
        return false;
    uint64_t format = header->events.items[sample->event].read_format;
    counter->value = read_u64(values);
    if (!(format & PERF_FORMAT_GROUP))
        cursor_skip(values, size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    counter->id = format & PERF_FORMAT_ID ? read_u64(values) : 0;
    cursor_skip(values, size_of_fields(format, PERF_FORMAT_LOST));
    counter->event = header->ids.count ? perf_header_event_of(header, counter->id) : sample->event;
    return true;
}
