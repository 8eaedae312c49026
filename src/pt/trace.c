#include "pt/trace.h"

#include "base/sort.h"
#include "pt/schedule.h"

enum { AUXTRACE_INTEL_PT = 1, AUXTRACE_BODY_SIZE = 40, CONFIG_PASS_THROUGH = 1, CONFIG_BRANCHES = 1 << 13 };

// The words of an AUXTRACE_INFO record. Old ones have fewer.
enum {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_NO_COMPRESSION_BIT = 6,
    INFO_SNAPSHOT = 8,
    INFO_MTC_PERIOD_BITS = 11,
    INFO_CRYSTAL_NUMERATOR,
    INFO_CRYSTAL_DENOMINATOR,
    INFO_BASE_RATIO = 15,
    INFO_COUNT
};

struct loss {
    uint64_t offset;
    uint32_t cpu, tid;
};

struct scan {
    struct pt_trace *trace;
    bool is_intel_pt;
    uint64_t info[INFO_COUNT];
    switch_vector switches;
    VECTOR(struct loss) losses;
};

static void scan_piece(struct pt_trace *trace, struct cursor body, const struct file *file, uint64_t most)
{
    uint64_t size = read_u64(&body);
    struct pt_piece piece = {.bytes = {body.end, MIN(size, most)}, .file = file};
    piece.offset = read_u64(&body);
    piece.reference = read_u64(&body);
    cursor_skip(&body, 4); // the buffer's number
    uint32_t tid = read_u32(&body), cpu = read_u32(&body);
    if (body.failed || !file || !piece.bytes.size)
        return;
    struct pt_stream *stream = table_entry(&trace->streams, (&(struct pt_stream_key){cpu, cpu == NONE ? tid : NONE}));
    if (!stream->slices.count)
        vector_push(&stream->slices, (struct time_slice){.end = UINT64_MAX, .pid = NONE, .tid = tid});
    vector_push(&stream->pieces, piece);
    trace->size += piece.bytes.size;
}

static void scan_loss(struct scan *scan, const struct record *record)
{
    struct cursor body = record->body;
    uint64_t offset = read_u64(&body), size = read_u64(&body), flags = read_u64(&body);
    struct perf_sample trailer;
    perf_sample_read_trailer(&scan->trace->recording->header, record, &trailer);
    if (flags & PERF_AUX_FLAG_TRUNCATED)
        vector_push(&scan->losses, (struct loss){offset + size, trailer.cpu, trailer.tid});
}

static void scan_poke(struct pt_trace *trace, const struct record *record)
{
    struct perf_sample trailer;
    perf_sample_read_trailer(&trace->recording->header, record, &trailer);
    struct cursor body = record->body;
    uint64_t address = read_u64(&body), old_size = read_u16(&body), new_size = read_u16(&body);
    struct bytes old_code = read_bytes(&body, old_size), new_code = read_bytes(&body, new_size);
    if (body.failed)
        return;
    struct text_poke poke = {trailer.time, address, intern_bytes(&trace->poked_code, old_code.data, old_size), 0};
    poke.new_code = intern_bytes(&trace->poked_code, new_code.data, new_size);
    vector_push(&trace->pokes, poke);
}

static void scan_record(struct scan *scan, const struct record *record, const struct file *file)
{
    struct cursor body = record->body;
    if (record->type == RECORD_AUXTRACE_INFO && read_u32(&body) == AUXTRACE_INTEL_PT) {
        scan->is_intel_pt = cursor_skip(&body, 4);
        for (size_t i = 0; i < INFO_COUNT; i++)
            scan->info[i] = read_u64(&body);
    } else if (record->type == RECORD_AUXTRACE) {
        scan_piece(scan->trace, record->body, file, UINT64_MAX);
    } else if (record->type == PERF_RECORD_AUX) {
        scan_loss(scan, record);
    } else if (record->type == PERF_RECORD_TEXT_POKE) {
        scan_poke(scan->trace, record);
    } else {
        schedule_scan(&scan->switches, &scan->trace->recording->header, record);
    }
}

static void take_settings(struct pt_trace *trace, const uint64_t *info)
{
    const struct perf_header *header = &trace->recording->header;
    for (uint32_t i = 0; i < header->events.count; i++)
        if (header->events.items[i].type == info[INFO_PMU_TYPE])
            trace->event = MIN(trace->event, i);
    uint64_t config = trace->event == NONE ? 0 : header->events.items[trace->event].config;
    uint64_t period_bits = info[INFO_MTC_PERIOD_BITS];
    trace->rates = (struct clock_rates){
        .zero = info[INFO_TIME_ZERO],
        .multiplier = info[INFO_TIME_MULTIPLIER],
        .shift = info[INFO_TIME_SHIFT] % 64,
        .crystal_numerator = info[INFO_CRYSTAL_NUMERATOR],
        .crystal_denominator = info[INFO_CRYSTAL_DENOMINATOR],
        .base_ratio = info[INFO_BASE_RATIO],
        .mtc_shift = period_bits ? (unsigned)((config & period_bits) >> __builtin_ctzll(period_bits)) % 16 : 0,
    };
    trace->has_times = info[INFO_HAS_TIME_ZERO] && trace->rates.multiplier;
    trace->is_snapshot = info[INFO_SNAPSHOT];
    trace->compresses_returns = !(config & info[INFO_NO_COMPRESSION_BIT]);
    trace->has_branches = !(config & CONFIG_PASS_THROUGH) || config & CONFIG_BRANCHES;
}

static void place_losses(struct scan *scan)
{
    struct pt_trace *trace = scan->trace;
    // A snapshot's buffer is meant to overflow.
    for (size_t i = 0; i < scan->losses.count && !trace->is_snapshot; i++) {
        struct loss loss = scan->losses.items[i];
        uint32_t stream = table_find(&trace->streams, (&(struct pt_stream_key){NONE, loss.tid}));
        stream = stream != NONE ? stream : table_find(&trace->streams, (&(struct pt_stream_key){loss.cpu, NONE}));
        trace->losses += stream == NONE || !stream_mark_loss(&trace->streams.items[stream], loss.offset);
    }
    for_each (stream, &trace->streams)
        for_each (piece, &stream->pieces)
            trace->losses += piece->joint == JOINT_LOSS;
}

static void scan_chunk(void *scan, struct chunk chunk, size_t index, unsigned job)
{
    (void)index, (void)job;
    for (struct record record; chunk_next_record(&chunk, &record);)
        scan_record(scan, &record, chunk.file);
}

// Some records of a switch name only the thread.
static void fill_in_pids(struct pt_trace *trace)
{
    const struct tasks *tasks = &trace->recording->tasks;
    for_each (stream, &trace->streams) {
        for_each (slice, &stream->slices) {
            if (slice->pid != NONE)
                continue;
            uint32_t comm = tasks_comm_at(tasks, slice->tid, pt_moment(trace, slice->start));
            slice->pid = comm == NONE ? slice->tid : tasks->comms.items[comm].pid;
        }
    }
}

bool pt_trace_read(struct pt_trace *trace, struct recording *recording)
{
    *trace = (struct pt_trace){.recording = recording, .event = NONE};
    struct scan scan = {.trace = trace};
    record_source_for_each_chunk(&recording->source, 1, &(struct progress){0}, NULL, scan_chunk, &scan);
    struct chunk torn = recording->source.torn_trace;
    if (torn.file && cursor_skip(&torn.records, RECORD_HEADER_SIZE)) {
        struct cursor body = read_part(&torn.records, AUXTRACE_BODY_SIZE);
        scan_piece(trace, body, torn.file, cursor_left(&torn.records));
    }
    take_settings(trace, scan.info);
    for_each (stream, &trace->streams)
        stream_join_pieces(stream, trace->is_snapshot, recording->source.damaged_size > 0);
    place_losses(&scan);
    trace->lacks_switches = !schedule_assign(&trace->streams, &scan.switches);
    fill_in_pids(trace);
    vector_sort_by_number(&trace->pokes);
    vector_free(&scan.switches);
    vector_free(&scan.losses);
    return scan.is_intel_pt && trace->size;
}

void pt_trace_free(struct pt_trace *trace)
{
    for_each (stream, &trace->streams) {
        vector_free(&stream->pieces);
        vector_free(&stream->slices);
    }
    table_free(&trace->streams);
    vector_free(&trace->pokes);
    string_table_free(&trace->poked_code);
}
