#include "formats/perf/header.h"

enum { SECTION_SIZE = 16, FEATURE_WORDS = FEATURE_COUNT / 64 };

bool is_perf_data(struct bytes bytes)
{
    return bytes_start_with(bytes, "PERFILE2") || bytes_start_with(bytes, "2ELIFREP");
}

// Reads an offset and a size, and gives a cursor over that part of the file.
static struct cursor read_section(struct cursor *cursor, struct bytes file)
{
    struct cursor start = cursor_at(file, read_u64(cursor), cursor->swap);
    start.failed |= cursor->failed;
    return read_part(&start, read_u64(cursor));
}

static void add_id(struct perf_header *header, uint64_t id, size_t event)
{
    table_entry(&header->ids, &id)->event = (uint32_t)event;
}

static bool add_event(struct perf_header *header, struct cursor *attribute)
{
    struct perf_event event;
    if (header->events.count == MAX_EVENTS || !perf_event_read(&event, attribute, &header->arena))
        return false;
    vector_push(&header->events, event);
    return true;
}

static void add_ids(struct perf_header *header, struct cursor ids)
{
    while (cursor_left(&ids) >= sizeof(uint64_t))
        add_id(header, read_u64(&ids), header->events.count - 1);
}

void perf_header_add_event(struct perf_header *header, const struct perf_event_attr *attribute,
                           const number_vector *ids)
{
    struct cursor fields = cursor_over((struct bytes){(const uint8_t *)attribute, sizeof *attribute}, false);
    if (add_event(header, &fields))
        for_each (id, ids)
            add_id(header, *id, header->events.count - 1);
}

static bool read_events(struct perf_header *header, struct cursor section, uint64_t entry_size, struct bytes file)
{
    if (section.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
        return false;
    size_t id_bytes = 0;
    while (cursor_left(&section) >= entry_size) {
        struct cursor attribute = read_part(&section, entry_size - SECTION_SIZE);
        struct cursor ids = read_section(&section, file);
        id_bytes += cursor_left(&ids);
        if (id_bytes > file.size || !add_event(header, &attribute))
            return false;
        add_ids(header, ids);
    }
    return header->events.count > 0;
}

static void read_features(struct perf_header *header, struct cursor *bitmap, struct cursor sections, struct bytes file)
{
    uint64_t words[FEATURE_WORDS];
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        words[i] = read_u64(bitmap);
    // A 32-bit big-endian perf writes the bitmap as 32-bit words. Every perf sets the hostname's bit.
    bool halves_swapped = !(words[0] >> FEATURE_HOSTNAME & 1) && words[0] >> (32 + FEATURE_HOSTNAME) & 1 &&
                          bitmap->swap != HOST_IS_BIG_ENDIAN;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(words[feature / 64] >> (feature % 64 ^ (halves_swapped ? 32 : 0)) & 1))
            continue;
        struct cursor section = read_section(&sections, file);
        if (section.failed)
            header->cut_short = true;
        else
            perf_header_read_feature(header, feature, section);
    }
}

bool perf_header_read(struct perf_header *header, struct bytes file, struct error *error)
{
    *header = (struct perf_header){0};
    struct cursor cursor = cursor_over(file, false);
    cursor.swap = header->swap = read_u64(&cursor) != PERF_MAGIC;
    if (read_u64(&cursor) == PIPE_HEADER_SIZE) {
        header->is_pipe = true;
        header->records = read_bytes(&cursor, cursor_left(&cursor));
        return true;
    }
    uint64_t attribute_size = read_u64(&cursor);
    struct cursor attributes = read_section(&cursor, file);
    struct cursor data = cursor_at(file, read_u64(&cursor), header->swap);
    uint64_t data_size = read_u64(&cursor);
    bool still_recording = read_u64(&cursor) == STILL_RECORDING;
    cursor_skip(&cursor, SECTION_SIZE / 2);
    if (cursor.failed || attributes.failed || data.failed)
        return fail_as(error, ERROR_DAMAGED,
                       "it is cut short before its first record, or its header is damaged. Copy or record it again");
    if (attribute_size >= PERF_ATTR_SIZE_VER0 && cursor_left(&attributes) / attribute_size > MAX_EVENTS)
        return fail_as(error, ERROR_DAMAGED, "it lists more than 65,535 events, or is damaged. Record fewer");
    if (!read_events(header, attributes, attribute_size, file))
        return fail_as(error, ERROR_DAMAGED, "its list of events is damaged. Copy or record it again");

    header->unfinished = data_size == 0 || still_recording;
    header->cut_short = data_size > cursor_left(&data);
    bool whole = !header->unfinished && !header->cut_short;
    header->records = read_bytes(&data, whole ? data_size : cursor_left(&data));
    if (whole)
        read_features(header, &cursor, data, file);
    return true;
}

static void absorb_event_type(struct perf_header *header, struct cursor body)
{
    uint64_t config = read_u64(&body);
    const char *name = perf_header_copy_string(header, body);
    for_each (event, &header->events)
        if (event->type == PERF_TYPE_TRACEPOINT && event->config == config && *name)
            event->name = name;
}

static void absorb_event_update(struct perf_header *header, struct cursor body)
{
    uint64_t kind = read_u64(&body);
    uint32_t event = perf_header_event_of(header, read_u64(&body));
    if (kind == EVENT_UPDATE_NAME && event != NONE && cursor_left(&body))
        header->events.items[event].name = perf_header_copy_string(header, body);
    else if (kind == EVENT_UPDATE_RUNTIME_FRAME)
        runtime_frame_read(&header->runtime_frames, body);
    else if (kind == EVENT_UPDATE_PROBED_FUNCTION)
        probe_hits_read_function(&header->probe_hits, body);
    else if (kind == EVENT_UPDATE_PROBE_HITS)
        probe_hits_read_run(&header->probe_hits, body);
}

void perf_header_absorb(struct perf_header *header, const struct record *record)
{
    struct cursor body = record->body;
    if (record->type == RECORD_HEADER_ATTR && header->is_pipe && add_event(header, &body)) {
        add_ids(header, body);
    } else if (record->type == RECORD_HEADER_EVENT_TYPE) {
        absorb_event_type(header, body);
    } else if (record->type == RECORD_EVENT_UPDATE) {
        absorb_event_update(header, body);
    } else if (record->type == RECORD_THREAD_MAP) {
        header->follows_threads = read_u64(&body) && (uint32_t)read_u64(&body) != NONE;
    } else if (record->type == RECORD_HEADER_BUILD_ID) {
        perf_header_read_build_id(header, record->misc, body);
    } else if (record->type == RECORD_HEADER_FEATURE) {
        uint64_t feature = read_u64(&body);
        if (feature != FEATURE_TRACING_DATA)
            perf_header_read_feature(header, feature, body);
    }
}

const struct tracepoint *perf_header_tracepoint(const struct perf_header *header, uint32_t event)
{
    const struct perf_event *attribute = &header->events.items[event];
    uint32_t found =
        attribute->type == PERF_TYPE_TRACEPOINT ? table_find(&header->tracepoints.all, &attribute->config) : NONE;
    return found == NONE ? NULL : &header->tracepoints.all.items[found];
}

void perf_header_free(struct perf_header *header)
{
    tracepoints_free(&header->tracepoints);
    vector_free(&header->events);
    table_free(&header->ids);
    table_free(&header->joins);
    runtime_frames_free(&header->runtime_frames);
    probe_hits_free(&header->probe_hits);
    vector_free(&header->unsampled);
    vector_free(&header->job_files);
    vector_free(&header->build_ids);
    vector_free(&header->command_line);
    arena_free(&header->arena);
}
