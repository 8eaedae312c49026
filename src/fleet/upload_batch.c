#include "fleet/upload_batch.h"

#include "base/clock.h"
#include "fleet/dictionary.h"
#include "fleet/label_set.h"
#include "fleet/schema.h"

enum { ROWS_IN_BLOCK = 1 << 20 };

// What ClickHouse's Date and DateTime both hold, in any time zone.
#define EARLIEST_TIME (UINT64_C(2) * SECONDS_PER_DAY)
#define LATEST_TIME UINT64_C(4000000000)

// The samples of one stack, in one thread, in one step of time.
struct slice {
    struct slice_key {
        uint32_t stack, thread, time;
        uint16_t event, end;
    } key;
    struct amount amount;
};

// The fields are all of one size, and in the order by which rows are sorted: that which compresses best.
struct sample_row {
    uint64_t event, pid, process, comm, family, stack, tid, jit_pid, time, weight, sample_count;
};

_Static_assert(sizeof(struct sample_row) == 11 * sizeof(uint64_t), "compare_rows() reads a row as an array");

struct packer {
    const struct profile *profile;
    const struct upload_batch_source *source;
    uint64_t wall_start;
    TABLE(struct slice) slices;
    struct dictionary dictionary;
    VECTOR(struct sample_row) rows;
    byte_buffer labels;
    uint64_t series, recording;
    uint32_t on_cpu, off_cpu; // the events that make up the wall clock, or NONE
};

// In seconds since 1970. perf gives some samples times outside the recording.
static uint32_t date_of(const struct packer *packer, uint64_t time)
{
    const struct timeline *timeline = &packer->profile->timeline;
    uint64_t offset = MIN(MAX(time, timeline->start), MAX(timeline->end, timeline->start)) - timeline->start;
    uint64_t seconds = (packer->wall_start + MIN(offset, INT64_MAX)) / NANOSECONDS_PER_SECOND;
    return (uint32_t)MIN(MAX(seconds, EARLIEST_TIME), LATEST_TIME);
}

// Not so, for one, when a trace's calls are weighed exactly.
static bool timeline_has_all_samples(const struct profile *profile)
{
    struct amount timed = {0}, all = profile_total(profile);
    for_each (sample, &profile->timeline.samples)
        if (profile->events.items[sample->event].shown)
            amount_add(&timed, (struct amount){sample->weight, 1});
    return timed.count == all.count && timed.weight == all.weight;
}

static void slice_samples(struct packer *packer)
{
    const struct profile *profile = packer->profile;
    uint32_t first = date_of(packer, 0), step = packer->source->resolution;
    bool is_timed = timeline_has_all_samples(profile);
    for_each (sample, &profile->timeline.samples) {
        if (profile->events.items[sample->event].shown ? !is_timed : packer->source->only_shown)
            continue;
        uint32_t time = MAX(first, date_of(packer, sample->time) / step * step);
        struct slice_key key = {sample->stack, sample->thread, time, sample->event, sample->end};
        amount_add(&table_entry(&packer->slices, &key)->amount, (struct amount){sample->weight, 1});
    }
    for_each (sample, &profile->samples) {
        struct slice_key key = {sample->key.stack, sample->key.thread, first, sample->key.event, sample->key.end};
        if (!is_timed)
            amount_add(&table_entry(&packer->slices, &key)->amount, sample->amount);
    }
}

static int compare_rows(const void *first, const void *second)
{
    const uint64_t *a = first, *b = second;
    for (size_t i = 0; i < sizeof(struct sample_row) / sizeof *a; i++)
        if (a[i] != b[i])
            return COMPARE(a[i], b[i]);
    return 0;
}

static void make_rows(struct packer *packer)
{
    const struct profile *profile = packer->profile;
    AUTO_FREE struct sample_row *threads = allocate(profile->threads.count, sizeof *threads);
    vector_reserve(&packer->rows, packer->slices.count);
    for_each (slice, &packer->slices) {
        const struct thread *thread = &profile->threads.items[slice->key.thread];
        struct sample_row *row = &threads[slice->key.thread];
        if (!row->comm) {
            row->pid = thread->pid;
            row->tid = thread->tid;
            row->comm = dictionary_add_name(&packer->dictionary, profile_text(profile, thread->name));
            row->process = dictionary_add_name(&packer->dictionary, profile_text(profile, thread->process_name));
        }
        struct stored_stack stack = dictionary_add_stack(&packer->dictionary, slice->key.stack, slice->key.end);
        row->event = slice->key.event;
        row->family = stack.family;
        row->stack = stack.id;
        row->jit_pid = stack.jit_pid;
        row->time = slice->key.time;
        row->weight = slice->amount.weight;
        row->sample_count = slice->amount.count;
        vector_push(&packer->rows, *row);
    }
    table_free(&packer->slices);
    vector_sort(&packer->rows, compare_rows);
}

static void put_block(byte_buffer *blocks, const struct sample_row *rows, size_t count)
{
#define COLUMN(name, type, size)                                                                                       \
    {                                                                                                                  \
#name, type, offsetof(struct sample_row, name), size                                                           \
    }
    static const struct {
        const char *name, *type;
        size_t offset, size;
    } columns[SAMPLE_COLUMN_COUNT] = {
        COLUMN(time, "DateTime", 4),       COLUMN(family, "UInt32", 4),  COLUMN(stack, "UInt64", 8),
        COLUMN(pid, "UInt32", 4),          COLUMN(tid, "UInt32", 4),     COLUMN(comm, "UInt64", 8),
        COLUMN(process, "UInt64", 8),      COLUMN(jit_pid, "UInt32", 4), COLUMN(weight, "UInt64", 8),
        COLUMN(sample_count, "UInt64", 8),
    };
    AUTO_FREE byte_buffer block = {0};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        put_text(&block, columns[i].name);
        put_text(&block, columns[i].type);
        for (const struct sample_row *row = rows; row < rows + count; row++)
            put_number(&block, *(const uint64_t *)((const char *)row + columns[i].offset), columns[i].size);
    }
    put_leb128(blocks, count);
    put_counted(blocks, block.items, block.count);
}

static void find_wall_events(struct packer *packer)
{
    uint32_t first[] = {[EVENT_OTHER] = NONE, [EVENT_ON_CPU] = NONE, [EVENT_OFF_CPU] = NONE};
    for_each (row, &packer->rows) {
        enum event_kind kind = packer->profile->events.items[row->event].kind;
        first[kind] = MIN(first[kind], (uint32_t)row->event);
    }
    packer->off_cpu = first[EVENT_OFF_CPU];
    packer->on_cpu = packer->off_cpu == NONE ? NONE : first[EVENT_ON_CPU];
}

// From the event's name on.
static void put_description(byte_buffer *row, const struct packer *packer, uint32_t number, uint64_t sample_count)
{
    const struct profile *profile = packer->profile;
    const struct event *event = &profile->events.items[number];
    put_text(row, profile_text(profile, event->key.name));
    put_text(row, profile_text(profile, event->unit.name));
    put_text(row, event_kinds.words[event->kind]);
    put_number(row, event->key.frequency, 4);
    put_number(row, event->shown, 1);
    put_number(row, number == packer->on_cpu || number == packer->off_cpu, 1);
    put_number(row, packer->source->has_lines, 1);
    put_number(row, sample_count, 8);
    put_text(row, profile_text(profile, profile->command));
    put_text(row, profile_text(profile, profile->host));
    put_number(row, profile->duration, 8);
    put_number(row, profile->lost_samples, 8);
    put_number(row, profile->throttles, 8);
    put_number(row, profile->stack_copy_size, 4);
}

// The id ignores which samples were kept, so that overlapping parts of one input never add up. The digest is a sum,
// which does not depend on how the samples fall into steps of time: a copied file has another date.
static void put_event(byte_buffer *batch, const struct packer *packer, const struct sample_row *rows, size_t count)
{
    uint64_t sample_count = 0, stacks = 0;
    for (const struct sample_row *row = rows; row < rows + count; row++) {
        sample_count += row->sample_count;
        uint64_t thread = hash_pair(hash_pair(row->pid, row->tid), hash_pair(row->comm, row->process));
        stacks += hash_pair(row->stack, thread) * (row->sample_count + 3 * row->weight);
    }
    const struct event_key *event = &packer->profile->events.items[rows->event].key;
    const char *name = profile_text(packer->profile, event->name);
    AUTO_FREE byte_buffer description = {0}, row = {0}, blocks = {0};
    put_description(&description, packer, (uint32_t)rows->event, sample_count);
    put_number(batch, XXH3_64bits_withSeed(name, strlen(name), hash_pair(packer->recording, event->frequency)), 8);
    put_number(batch, XXH3_64bits_withSeed(description.items, description.count, stacks), 8);
    put_number(batch, sample_count, 8);
    put_number(&row, packer->recording, 8);
    put_bytes(&row, packer->labels.items, packer->labels.count);
    put_number(&row, date_of(packer, 0), 4);
    put_number(&row, date_of(packer, UINT64_MAX), 4);
    put_bytes(&row, description.items, description.count);
    put_counted(batch, row.items, row.count);
    for (size_t done = 0; done < count; done += ROWS_IN_BLOCK)
        put_block(&blocks, rows + done, MIN(count - done, ROWS_IN_BLOCK));
    put_counted(batch, blocks.items, blocks.count);
}

void upload_batch_pack(byte_buffer *batch, const struct profile *profile, const struct upload_batch_source *source)
{
    const struct timeline *timeline = &profile->timeline;
    uint64_t written = source->written * NANOSECONDS_PER_SECOND, length = timeline->end - timeline->start;
    struct packer packer = {
        .profile = profile,
        .source = source,
        .wall_start = timeline->wall_start ? timeline->wall_start : written - (length < written ? length : 0),
    };
    packer.series = put_labels(&packer.labels, profile, &source->labels);
    packer.recording = hash_pair(packer.series, source->fingerprint);
    dictionary_init(&packer.dictionary, profile);
    slice_samples(&packer);
    make_rows(&packer);
    find_wall_events(&packer);
    put_bytes(batch, UPLOAD_BATCH_MAGIC, strlen(UPLOAD_BATCH_MAGIC));
    put_number(batch, date_of(&packer, UINT64_MAX) / SECONDS_PER_DAY, 2);
    put_number(batch, packer.series, 8);
    put_counted(batch, packer.dictionary.frame_rows.items, packer.dictionary.frame_rows.count);
    put_counted(batch, packer.dictionary.stack_rows.items, packer.dictionary.stack_rows.count);
    for (size_t first = 0, end; first < packer.rows.count; first = end) {
        const struct sample_row *rows = packer.rows.items;
        end = count_up_to(rows, packer.rows.count, sizeof *rows, rows[first].event);
        put_event(batch, &packer, rows + first, end - first);
    }
    dictionary_free(&packer.dictionary);
    vector_free(&packer.rows);
    vector_free(&packer.labels);
}

bool upload_batch_read(struct upload_batch *batch, struct bytes bytes)
{
    struct cursor cursor = rows_of(bytes);
    cursor_skip(&cursor, strlen(UPLOAD_BATCH_MAGIC));
    *batch = (struct upload_batch){.day = read_u16(&cursor)};
    batch->series = read_u64(&cursor);
    batch->frame_rows = read_counted(&cursor);
    batch->stack_rows = read_counted(&cursor);
    while (cursor_left(&cursor)) {
        struct upload_batch_event event = {.id = read_u64(&cursor)};
        event.digest = read_u64(&cursor);
        event.sample_count = read_u64(&cursor);
        event.row = read_counted(&cursor);
        event.blocks = read_counted(&cursor);
        vector_push(&batch->events, event);
    }
    return bytes_start_with(bytes, UPLOAD_BATCH_MAGIC) && !cursor.failed && batch->events.count;
}
