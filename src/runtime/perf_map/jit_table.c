// The formats are in Linux's tools/perf/Documentation: jit-interface.txt and jitdump-specification.txt.
#include "runtime/perf_map/jit_table.h"

#include "base/lines.h"
#include "base/sort.h"
#include "runtime/perf_map/jit_name.h"
#include "runtime/perf_map/script_name.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_COUNTS_CYCLES = 1,
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
    JIT_RECORD_HEADER_SIZE = 16
};

// V8 has this in its header's padding. It adds to each line's address the size of the ELF header that `perf inject`
// once put before the code.
#define V8_PADDING 0xdeadbeef
enum { V8_LINE_BIAS = 64 };

struct dump_reader {
    const uint8_t *start; // of the file; NULL if the records have been copied out of that
    bool is_timed, is_v8;
    struct cursor debug_info; // the record that has the next load's lines, or empty
};

static uint32_t latest_version(const struct jit_table *table)
{
    return table->versions.count ? vector_last(&table->versions)->value : EMPTY_RANGE_MAP;
}

uint32_t jit_table_find(const struct jit_table *table, uint32_t version, uint64_t address)
{
    if (table->only_version.count && version != EMPTY_RANGE_MAP)
        return flat_range_map_find(&table->only_version, address);
    return range_map_find(&table->ranges, version == LATEST_JIT_VERSION ? latest_version(table) : version, address)
        .value;
}

static void set_range(struct jit_table *table, uint64_t time, uint64_t start, uint64_t size, uint32_t function)
{
    uint64_t last_time = table->versions.count ? vector_last(&table->versions)->time : 0;
    if (time > last_time)
        range_maps_keep(&table->ranges);
    struct range range = {start, start + MIN(size, UINT64_MAX - start), function};
    history_add(&table->versions, MAX(time, last_time), range_map_set(&table->ranges, latest_version(table), range));
}

static void add_function(struct jit_table *table, uint64_t time, struct jit_function function)
{
    set_range(table, time, function.start, function.size, (uint32_t)table->functions.count);
    vector_push(&table->functions, function);
}

static size_t line_number(struct bytes text, const uint8_t *place)
{
    size_t number = 1;
    for (const uint8_t *next = text.data; next < place; next++)
        number += *next == '\n';
    return number;
}

struct perf_map_errors jit_table_add_map(struct jit_table *table, struct bytes text)
{
    struct perf_map_errors errors = {0};
    size_t known = table->functions.count;
    struct cursor lines = lines_of(text);
    for (struct cursor line; next_line(&lines, &line);) {
        bool is_comment = *line.next == '#';
        struct jit_function function = {.start = read_hex_field(&line)};
        function.size = read_hex_field(&line);
        if (!line.failed) {
            function.name = arena_copy(&table->names, line.next, cursor_left(&line));
            add_function(table, 0, function);
        } else if (!is_comment && errors.bad_lines++ == 0) {
            errors.first_bad_line = line_number(text, line.end);
        }
    }
    if (table->functions.count == known && text.size && !errors.bad_lines && memchr(text.data, 0, text.size))
        errors = (struct perf_map_errors){1, 1};
    return errors;
}

bool perf_map_touches(struct bytes text, const struct range *ranges, size_t count)
{
    struct cursor lines = lines_of(text);
    for (struct cursor line; next_line(&lines, &line);) {
        uint64_t start = read_hex_field(&line);
        size_t before = count_up_to(ranges, count, sizeof *ranges, start);
        if (!line.failed && before && start < ranges[before - 1].end)
            return true;
    }
    return false;
}

static void add_lines(struct jit_table *table, const struct dump_reader *dump, const struct jit_function *function)
{
    struct cursor record = dump->debug_info;
    // For unoptimized code V8 writes offsets in the bytecode, which say nothing about instructions.
    if (read_u64(&record) != function->start || record.failed || jit_name_is_unoptimized_v8(function->name))
        return;
    size_t first = table->lines.count;
    const char *file = "";
    for (uint64_t left = read_u64(&record); left && !record.failed; left--) {
        uint64_t offset = read_u64(&record) - function->start - (dump->is_v8 ? V8_LINE_BIAS : 0);
        uint32_t number = read_u32(&record);
        cursor_skip(&record, 4); // discriminator
        const char *written = read_string(&record);
        file = equal_strings(written, "\xff") ? file : script_path(written); // That byte repeats the last name.
        if (!record.failed && offset < function->code.size)
            vector_push(&table->lines,
                        (struct jit_line){function->position + offset, *file ? file : NULL, *file ? number : 0});
    }
    vector_push(&table->lines, (struct jit_line){.position = function->position + function->code.size});
    sort_by_number(table->lines.items + first, table->lines.count - first, sizeof *table->lines.items);
}

struct jit_line jit_table_line_at(const struct jit_table *table, uint64_t position)
{
    size_t after = count_up_to(table->lines.items, table->lines.count, sizeof *table->lines.items, position);
    return after ? table->lines.items[after - 1] : (struct jit_line){0};
}

static void load_code(struct jit_table *table, struct cursor *record, uint64_t time, struct dump_reader *dump)
{
    struct jit_function function = {.start = read_u64(record), .time = time};
    function.size = read_u64(record);
    cursor_skip(record, 8); // index
    const char *name = read_string(record);
    if (record->failed)
        return;
    uint32_t replaced = jit_table_find(table, LATEST_JIT_VERSION, function.start);
    table->lost_history |= !time && replaced != NONE && strcmp(table->functions.items[replaced].name, name) != 0;
    function.name = arena_copy_string(&table->names, name);
    function.code = bytes_slice((struct bytes){record->next, cursor_left(record)}, 0, function.size);
    if (dump->start && function.code.size) {
        function.position = table->dumped_size + (uint64_t)(function.code.data - dump->start);
        add_lines(table, dump, &function);
    }
    dump->debug_info = (struct cursor){0};
    add_function(table, time, function);
}

static void move_code(struct jit_table *table, struct cursor *record, uint64_t time)
{
    uint64_t from = read_u64(record), to = read_u64(record), size = read_u64(record);
    uint32_t moved = jit_table_find(table, LATEST_JIT_VERSION, from);
    if (record->failed || moved == NONE)
        return;
    if (time)
        set_range(table, time, from, size, NONE);
    const struct jit_function *before = &table->functions.items[moved];
    add_function(
        table, time,
        (struct jit_function){to, size, before->name, .position = size <= before->size ? before->position : 0});
}

// Takes a record off `records`, and returns whether it was intact.
static bool add_record(struct jit_table *table, struct cursor *records, struct dump_reader *dump)
{
    uint32_t kind = read_u32(records), size = read_u32(records);
    uint64_t time = read_u64(records);
    struct cursor record = read_part(records, (uint64_t)size - JIT_RECORD_HEADER_SIZE);
    if (kind == JIT_CODE_LOAD || kind == JIT_CODE_MOVE) {
        cursor_skip(&record, 16); // pid, tid, the address of the mapping
        if (kind == JIT_CODE_LOAD)
            load_code(table, &record, dump->is_timed ? time : 0, dump);
        else
            move_code(table, &record, dump->is_timed ? time : 0);
    } else if (kind == JIT_CODE_DEBUG_INFO) {
        dump->debug_info = record;
    }
    return !record.failed;
}

size_t jit_table_add_records(struct jit_table *table, struct bytes records)
{
    size_t size = 0, known = table->functions.count;
    struct dump_reader copied = {0};
    for (struct cursor rest = cursor_over(records, false); cursor_left(&rest) && add_record(table, &rest, &copied);)
        size = records.size - cursor_left(&rest);
    for (size_t i = known; i < table->functions.count; i++) {
        struct bytes *code = &table->functions.items[i].code;
        code->data = code->size ? arena_copy(&table->names, code->data, code->size) : NULL;
    }
    return size;
}

const char *jit_table_add_dump(struct jit_table *table, struct bytes dump, bool monotonic)
{
    struct cursor header = cursor_over(dump, false);
    uint32_t magic = read_u32(&header);
    header.swap = magic != JITDUMP_MAGIC;
    cursor_skip(&header, 4); // version
    struct cursor records = cursor_at(dump, read_u32(&header), header.swap);
    table->machine = (uint16_t)read_u32(&header);
    struct dump_reader reader = {dump.data, .is_v8 = read_u32(&header) == V8_PADDING};
    cursor_skip(&header, 12); // pid, time
    reader.is_timed = monotonic && !(read_u64(&header) & JITDUMP_COUNTS_CYCLES);
    if (header.failed || records.failed || (header.swap && magic != __builtin_bswap32(JITDUMP_MAGIC)))
        return "it is not a jitdump";
    bool whole = true;
    while (cursor_left(&records))
        whole &= add_record(table, &records, &reader);
    table->dumped_size += dump.size;
    return whole ? NULL : "it is damaged or cut short";
}

void jit_table_finish(struct jit_table *table)
{
    if (table->versions.count == 1)
        range_map_flatten(&table->ranges, latest_version(table), &table->only_version);
}

void jit_table_free(struct jit_table *table)
{
    vector_free(&table->only_version);
    vector_free(&table->functions);
    vector_free(&table->lines);
    range_maps_free(&table->ranges);
    vector_free(&table->versions);
    arena_free(&table->names);
}
