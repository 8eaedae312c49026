#include "formats/firefox/write_common.h"

enum { GECKO_VERSION = 27, OWN_META_VERSION = 1 };

void firefox_writer_init(struct firefox_writer *writer, FILE *stream, const struct profile *profile)
{
    *writer = (struct firefox_writer){.json.stream = stream, .profile = profile, .functions = list_functions(profile)};
    tracks_build(&writer->tracks, profile, TRACK_PER_NAMED_THREAD);
    numbering_init(&writer->stacks, profile->stacks.nodes.count);
    writer->knows_cpu_use = writer->tracks.has_times;
    for_each (event, &profile->events)
        if (event->shown && event->kind != EVENT_OFF_CPU)
            writer->knows_cpu_use &=
                event->kind == EVENT_ON_CPU && (event->key.frequency || profile->unit.kind == UNIT_NANOSECONDS);
}

void firefox_writer_finish(struct firefox_writer *writer)
{
    json_flush(&writer->json);
    tracks_free(&writer->tracks);
    free(writer->functions);
    numbering_free(&writer->stacks);
    string_table_free(&writer->strings);
}

void firefox_time(struct json *json, uint64_t nanoseconds)
{
    if (nanoseconds == STILL_ALIVE)
        json_raw(json, "null");
    else
        json_decimal(json, nanoseconds, MILLISECOND_PLACES);
}

static void write_categories(struct json *json)
{
    static const char *const categories[][2] = {
        [CATEGORY_OTHER] = {"Other", "grey"},          [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},      [CATEGORY_JIT] = {"JIT", "green"},
        [CATEGORY_OFF_CPU] = {"Off CPU", "lightblue"}, [CATEGORY_TRACEPOINT] = {"Tracepoint", "purple"},
    };
    json_open(json_key(json, "categories"), '[');
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        json_open(json, '{');
        json_string(json_key(json, "name"), categories[i][0]);
        json_string(json_key(json, "color"), categories[i][1]);
        json_raw(json, "\"subcategories\":[\"Other\"]");
        json_close(json, '}');
    }
    json_close(json, ']');
}

static const struct marker_type {
    const char *name, *traits, *fields;
} marker_types[] = {
    [MARKER_TRACEPOINT] = {"Tracepoint",
                           "\"display\":[\"marker-chart\",\"marker-table\"],\"tableLabel\":\"{marker.data.fields}\"",
                           "[{\"key\":\"cpu\",\"label\":\"CPU\",\"format\":\"integer\"},"
                           "{\"key\":\"fields\",\"label\":\"Fields\",\"format\":\"string\",\"searchable\":true}]"},
    [MARKER_CALL] = {"Call",
                     "\"display\":[\"marker-chart\",\"marker-table\"],\"chartLabel\":\"{marker.name}\","
                     "\"isStackBased\":true",
                     "[]"},
    [MARKER_OFF_CPU] = {"OffCPU", "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"]", "[]"},
    [MARKER_PROBED_CALL] = {"TracedCall",
                            "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
                            "\"chartLabel\":\"{marker.name}\",\"tableLabel\":\"{marker.data.outcome}\"",
                            "[{\"key\":\"outcome\",\"label\":\"Outcome\",\"format\":\"string\",\"searchable\":true}]"},
};

void firefox_write_meta(struct firefox_writer *writer, const char *fields_key)
{
    struct json *json = &writer->json;
    const struct profile *profile = writer->profile;
    json_number(json_key(json, "version"), GECKO_VERSION);
    json_string(json_key(json, "product"), profile->command ? profile_text(profile, profile->command) : "perflame");
    firefox_time(json_key(json, "interval"), writer->tracks.interval);
    firefox_time(json_key(json, "startTime"), profile->timeline.wall_start);
    firefox_time(json_key(json, "profilingStartTime"), 0);
    firefox_time(json_key(json, "profilingEndTime"), writer->tracks.end + 1); // a sample at the very end is not shown
    json_raw(json, "\"processType\":0,\"stackwalk\":1,"
                   "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"µs\"}");
    write_categories(json);
    json_open(json_key(json, "markerSchema"), '[');
    for (size_t i = 0; i < COUNT_OF(marker_types); i++) {
        json_open(json, '{');
        json_string(json_key(json, "name"), marker_types[i].name);
        json_raw(json, marker_types[i].traits);
        json_raw(json_key(json, fields_key), marker_types[i].fields);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void firefox_open_own_meta(struct firefox_writer *writer)
{
    struct json *json = &writer->json;
    const struct profile *profile = writer->profile;
    json_open(json_key(json, "perflame"), '{');
    json_number(json_key(json, "version"), OWN_META_VERSION);
    json_bool(json_key(json, "hasTimes"), writer->tracks.has_times);
    json_number(json_key(json, "clockStart"), profile->timeline.start);
    const struct event *shown = NULL;
    size_t count = 0;
    for_each (event, &profile->events) {
        shown = event->shown ? event : shown;
        count += event->shown;
    }
    if (count == 1) {
        json_string(json_key(json, "event"), profile_text(profile, shown->key.name));
        json_number(json_key(json, "frequency"), shown->key.frequency);
        json_bool(json_key(json, "onCPU"), shown->kind == EVENT_ON_CPU);
    }
}

void firefox_write_identity(struct firefox_writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    const struct thread *thread = track->thread;
    json_string(json_key(json, "name"), profile_text(writer->profile, thread->name));
    json_string(json_key(json, "processName"), profile_text(writer->profile, thread->process_name));
    json_raw(json, "\"processType\":\"default\"");
    firefox_time(json_key(json, "registerTime"), track->birth);
    firefox_time(json_key(json, "unregisterTime"), track->death);
    // A thread has a track for each of its names, and the profiler tells tracks apart by tid.
    struct short_text tid;
    snprintf(tid.text, sizeof tid.text, "%d.%zu", (int)thread->tid, (size_t)(track - writer->tracks.list.items));
    if (track > writer->tracks.list.items && track[-1].thread->tid == thread->tid)
        json_string(json_key(json, "tid"), tid.text);
    else
        json_signed(json_key(json, "tid"), (int32_t)thread->tid);
}

void firefox_write_strings(struct firefox_writer *writer)
{
    json_open(&writer->json, '[');
    for (uint32_t i = 0; i < string_count(&writer->strings); i++)
        json_string(&writer->json, string_at(&writer->strings, i));
    json_close(&writer->json, ']');
    string_table_free(&writer->strings);
    writer->strings = (struct string_table){0};
}

enum firefox_category firefox_category(const struct frame *frame)
{
    static const enum firefox_category categories[] = {[FRAME_USER] = CATEGORY_USER,
                                                       [FRAME_KERNEL] = CATEGORY_KERNEL,
                                                       [FRAME_JIT] = CATEGORY_JIT,
                                                       [FRAME_MARKER] = CATEGORY_OTHER};
    return categories[frame->kind];
}

// Returns the function of a call, or NULL for another marker.
static const struct frame *called_frame(const struct profile *profile, const struct track_marker *marker)
{
    if (marker->kind == MARKER_PROBED_CALL)
        return profile_top_frame(profile, profile->timeline.spans.items[marker->span].stack);
    return marker->kind == MARKER_CALL ? profile_top_frame(profile, marker->stack) : NULL;
}

enum firefox_category firefox_marker_category(const struct firefox_writer *writer, const struct track_marker *marker)
{
    const struct frame *called = called_frame(writer->profile, marker);
    return called ? firefox_category(called) : marker->kind == MARKER_OFF_CPU ? CATEGORY_OFF_CPU : CATEGORY_TRACEPOINT;
}

uint32_t firefox_marker_name(struct firefox_writer *writer, const struct track_marker *marker)
{
    if (marker->kind == MARKER_OFF_CPU)
        return intern_string(&writer->strings, "Off CPU");
    const struct frame *called = called_frame(writer->profile, marker);
    return firefox_string(writer, called ? called->name : writer->profile->timeline.marks.items[marker->mark].name);
}

void firefox_open_marker(struct firefox_writer *writer, const struct track_marker *marker)
{
    struct json *json = &writer->json;
    json_open(json, '{');
    json_string(json_key(json, "type"), marker_types[marker->kind].name);
    if (marker->kind == MARKER_PROBED_CALL)
        json_string(json_key(json, "outcome"),
                    call_outcome_phrase(writer->profile->timeline.spans.items[marker->span].outcome));
    if (marker->kind != MARKER_TRACEPOINT)
        return;
    const struct mark *mark = &writer->profile->timeline.marks.items[marker->mark];
    if (mark->cpu != NONE)
        json_number(json_key(json, "cpu"), mark->cpu);
    json_string(json_key(json, "fields"), profile_text(writer->profile, mark->fields));
}

uint64_t firefox_cpu_use(const struct firefox_writer *writer, const struct track_row *row)
{
    return writer->profile->events.items[row->event].kind == EVENT_OFF_CPU ? 0 : (row->duration + 500) / 1000;
}
