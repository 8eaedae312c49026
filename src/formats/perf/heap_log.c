#include "formats/perf/heap_log.h"

#include "base/hash.h"
#include "formats/perf/unwound.h"
#include "formats/perf/writer.h"

#include <math.h>

enum { ENTRIES_PER_RECORD = 1024 };

// No heap is this large, and sums of smaller weights do not overflow.
#define MOST_BYTES (UINT64_C(1) << 48)

struct perf_event_attr heap_attribute(uint64_t mean)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_BPF_OUTPUT, // as for the samples that perf itself makes up
        .sample_period = mean,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT,
        .sample_max_stack = UNWOUND_MAX_STACK,
        .exclude_kernel = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
}

// The sampler counts one byte more than a block has.
static uint64_t divide_by_chance(uint64_t amount, uint64_t size, uint64_t mean, uint64_t seed)
{
    if (mean <= 1)
        return MIN(amount, MOST_BYTES);
    double chance = -expm1(-((double)size + 1) / (double)mean);
    double fraction = (double)(XXH3_64bits(&seed, sizeof seed) >> 11) * 0x1p-53;
    return (uint64_t)fmin((double)amount / chance + fraction, (double)MOST_BYTES);
}

uint64_t heap_sample_bytes(uint64_t size, uint64_t mean, uint64_t seed)
{
    return divide_by_chance(size, size, mean, seed);
}

uint64_t heap_sample_blocks(uint64_t size, uint64_t mean, uint64_t seed)
{
    return divide_by_chance(1, size, mean, seed);
}

static void write_record(byte_buffer *records, uint64_t event_id, const struct heap_entry *entries, size_t count)
{
    size_t start = perf_begin_record(records, RECORD_EVENT_UPDATE, 0);
    put_u64(records, EVENT_UPDATE_HEAP_LOG);
    put_u64(records, event_id);
    if (count)
        put_bytes(records, entries, count * sizeof *entries);
    perf_end_record(records, start);
}

void heap_log_begin(byte_buffer *records, uint64_t event_id)
{
    write_record(records, event_id, NULL, 0);
}

void heap_log_write(byte_buffer *records, uint64_t event_id, const heap_entry_vector *entries)
{
    for (size_t first = 0; first < entries->count; first += ENTRIES_PER_RECORD)
        write_record(records, event_id, entries->items + first, MIN(entries->count - first, ENTRIES_PER_RECORD));
}

void heap_log_scan_sample(struct heap_log *log, const struct perf_header *header, const struct record *record)
{
    struct perf_sample sample;
    if (!perf_sample_read(header, record, SAMPLE_WHOLE, &sample))
        return;
    struct heap_block_key key = {sample.time, sample.pid};
    uint64_t bytes = MIN(sample.period, MOST_BYTES);
    uint64_t blocks = heap_sample_blocks(read_u64(&sample.rest), header->events.items[log->event].period, sample.time);
    if (table_find(&log->blocks, &key) == NONE)
        *table_entry(&log->blocks, &key) =
            (struct heap_block){key, sample.tid, bytes, blocks, bytes, .end = UINT64_MAX};
}

static void scan_release(struct heap_log *log, const struct heap_entry *entry)
{
    uint32_t number = table_find(&log->blocks, (&(struct heap_block_key){entry->sample, entry->pid}));
    if (number == NONE)
        return;
    struct heap_block *block = &log->blocks.items[number];
    struct heap_release release = {MAX(entry->time, entry->sample), MIN(entry->bytes, block->unreleased), number};
    block->unreleased -= release.bytes;
    if (release.bytes)
        vector_push(&log->releases, release);
}

void heap_log_scan_update(struct heap_log *log, struct perf_header *header, struct cursor body)
{
    if (read_u64(&body) != EVENT_UPDATE_HEAP_LOG)
        return;
    uint32_t event = perf_header_event_of(header, read_u64(&body));
    if (event == NONE || (log->is_present && event != log->event))
        return;
    log->is_present = true;
    log->event = event;
    log->mean = MIN(header->events.items[event].period, MOST_BYTES);
    header->events.items[event].name = heap_measure_name(HEAP_ALLOCATED); // An unfinished file has no names.
    while (cursor_left(&body) >= sizeof(struct heap_entry)) {
        struct heap_entry entry = {.kind = read_u32(&body)};
        entry.pid = read_u32(&body);
        entry.time = read_u64(&body);
        entry.sample = read_u64(&body);
        entry.bytes = read_u64(&body);
        entry.bytes = MIN(entry.bytes, MOST_BYTES);
        log->last_time = MAX(log->last_time, entry.time);
        if (entry.kind == HEAP_ENTRY_RELEASE)
            scan_release(log, &entry);
        else if (entry.kind == HEAP_ENTRY_END || entry.kind == HEAP_ENTRY_RESIDENT)
            vector_push(&log->states, entry);
        else if (entry.kind == HEAP_ENTRY_LOSS)
            log->lost += entry.bytes;
    }
}

static int compare_releases(const void *first, const void *second)
{
    const struct heap_release *a = first, *b = second;
    return a->block != b->block ? COMPARE(a->block, b->block) : COMPARE(a->time, b->time);
}

// An end follows a resident size of the same time.
static int compare_states(const void *first, const void *second)
{
    const struct heap_entry *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(b->kind, a->kind);
}

// A block ends with the first end of its pid that is not before it.
static void find_ends(struct heap_log *log)
{
    struct process_ends {
        uint64_t pid;
        number_vector times;
    };
    AUTO_FREE_TABLE TABLE(struct process_ends) processes = {0};
    for_each (state, &log->states) {
        struct process_ends *ends = table_entry(&processes, &(uint64_t){state->pid});
        if (state->kind == HEAP_ENTRY_END)
            vector_push(&ends->times, state->time);
    }
    for_each (block, &log->blocks) {
        const number_vector *times = &table_entry(&processes, &block->key.pid)->times;
        size_t before = count_below(times->items, times->count, sizeof *times->items, block->key.time);
        block->end = before < times->count ? times->items[before] : UINT64_MAX;
    }
    for_each (process, &processes)
        vector_free(&process->times);
}

void heap_log_finish(struct heap_log *log)
{
    vector_sort(&log->releases, compare_releases);
    vector_sort(&log->states, compare_states);
    find_ends(log);
    for (size_t i = log->releases.count; i-- > 0;) {
        struct heap_release *release = &log->releases.items[i];
        struct heap_block *block = &log->blocks.items[release->block];
        release->time = MIN(release->time, block->end);
        block->first_release = i;
        block->release_count++;
    }
}

const struct heap_block *heap_log_block_of(const struct heap_log *log, const struct perf_sample *sample)
{
    uint32_t number = table_find(&log->blocks, (&(struct heap_block_key){sample->time, sample->pid}));
    return number == NONE ? NULL : &log->blocks.items[number];
}

uint64_t heap_log_held_at(const struct heap_log *log, const struct heap_block *block, uint64_t time)
{
    uint64_t held = block->key.time <= time && time <= block->end ? block->bytes : 0;
    for (size_t i = block->first_release; held && i < block->first_release + block->release_count; i++)
        held -= log->releases.items[i].time <= time ? log->releases.items[i].bytes : 0;
    return held;
}

void heap_log_free(struct heap_log *log)
{
    table_free(&log->blocks);
    vector_free(&log->releases);
    vector_free(&log->states);
}
