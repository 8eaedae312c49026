// Writes the JSON at the start of the viewer's data: titles, threads, events, notes, sources and diagnoses.
#include "analysis/call_tree.h"
#include "base/clock.h"
#include "render/viewer/data.h"

static const char *const grouping_names[] = {
    [GROUP_COMM] = "comm", [GROUP_PROCESS] = "process", [GROUP_THREAD] = "thread", [GROUP_NONE] = "none"};
static const char *const event_kind_names[] = {
    [EVENT_OTHER] = "other", [EVENT_ON_CPU] = "cpu", [EVENT_OFF_CPU] = "off-cpu"};

static void write_threads(struct json *json, const struct viewer_data *data)
{
    AUTO_FREE text_buffer label = {0};
    json_open(json_key(json, "threads"), '[');
    for_each (number, &data->threads.items) {
        const struct thread *thread = &data->profile->threads.items[*number];
        json_open(json, '{');
        json_number(json_key(json, "pid"), thread->pid);
        json_number(json_key(json, "tid"), thread->tid);
        json_bool(json_key(json, "nameless"), is_nameless(thread));
        json_open(json_key(json, "labels"), '{');
        for (enum grouping grouping = 0; grouping < GROUP_NONE; grouping++) {
            text_cut(&label, 0);
            add_group_label(&label, data->profile, thread, grouping);
            json_string(json_key(json, grouping_names[grouping]), is_nameless(thread) ? "[unknown]" : label.items);
        }
        json_close(json, '}');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_events(struct json *json, const struct viewer_data *data)
{
    const struct profile *profile = data->profile;
    json_open(json_key(json, "events"), '[');
    for_each (event, &profile->events) {
        json_open(json, '{');
        json_string(json_key(json, "name"), profile_text(profile, event->key.name));
        json_string(json_key(json, "unit"), profile_text(profile, event_unit(profile, event)->name));
        json_number(json_key(json, "frequency"), event->key.frequency);
        json_string(json_key(json, "kind"), event_kind_names[event->kind]);
        json_bool(json_key(json, "shown"), event->shown);
        json_number(json_key(json, "timedCount"), data->timed_counts[event - profile->events.items]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_note(struct json *json, enum note_level level, const char *text)
{
    json_open(json, '{');
    json_bool(json_key(json, "warning"), level == NOTE_WARNING);
    json_string(json_key(json, "text"), text);
    json_close(json, '}');
}

static void write_notes(struct json *json, const struct profile *profile)
{
    json_open(json_key(json, "notes"), '[');
    for_each (note, &profile->notes)
        write_note(json, note->level, profile_text(profile, note->text));
    AUTO_FREE char *omission = viewer_omission(profile);
    if (omission)
        write_note(json, NOTE_WARNING, omission);
    json_close(json, ']');
    json_bool(json_key(json, "abridged"), omission != NULL);
}

static void write_sources(struct json *json, const struct sources *sources)
{
    json_open(json_key(json, "sources"), '[');
    for_each (source, &sources->list) {
        json_open(json, '{');
        json_string(json_key(json, "file"), source->path);
        json_bool(json_key(json, "changed"), source->changed);
        json_open(json_key(json, "lines"), '[');
        for (size_t i = source->first_line; i < source->first_line + source->line_count; i++) {
            json_open(json, '[');
            json_number(json, sources->lines.items[i].number);
            json_string(json, sources->lines.items[i].text);
            json_close(json, ']');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void viewer_write_header(struct viewer_data *data, struct viewer_options options,
                         const struct viewer_comparison *comparison)
{
    const struct profile *profile = data->profile;
    const struct timeline *timeline = &profile->timeline;
    struct json *json = &(struct json){.stream = data->stream};
    json_open(json, '{');
    json_string(json_key(json, "title"), options.title ? options.title : profile_text(profile, profile->command));
    json_string(json_key(json, "callChoice"), profile_text(profile, profile->call_choice));
    json_string(json_key(json, "host"), profile_text(profile, profile->host));
    json_number(json_key(json, "date"), timeline->wall_start / 1000000);
    json_number(json_key(json, "startSeconds"), timeline->start / NANOSECONDS_PER_SECOND);
    json_number(json_key(json, "startNanoseconds"), timeline->start % NANOSECONDS_PER_SECOND);
    json_number(json_key(json, "duration"), timeline->end - MIN(timeline->start, timeline->end));
    json_bool(json_key(json, "exact"), profile->trace.is_exact);
    json_string(json_key(json, "grouping"), grouping_names[options.labels.grouping]);
    json_string(json_key(json, "groupKey"), options.group_key ? options.group_key : "");
    json_bool(json_key(json, "lines"), options.labels.lines);
    json_bool(json_key(json, "namesEvent"), options.names_event);
    json_number(json_key(json, "shortestCall"), MAX(data->shortest_call, timeline->shortest_span));
    write_threads(json, data);
    write_events(json, data);
    write_notes(json, profile);
    if (options.sources)
        write_sources(json, options.sources);
    if (options.code && options.code->annotations.count)
        viewer_write_code(json_key(json, "code"), data, options.code);
    if (comparison)
        viewer_write_comparison(json_key(json, "comparison"), comparison);
    json_open(json_key(json, "judgements"), '[');
    if (!comparison)
        viewer_write_diagnoses(json, data);
    json_close(json, ']');
    json_close(json, '}');
    viewer_end_json(json);
}
