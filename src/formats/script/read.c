// Reads the text that `perf script` prints.
#include "formats/script/read.h"

#include "formats/text/warnings.h"
#include "profile/command.h"

static bool recognises(struct bytes content)
{
    return script_probe_text(content).layout != LAYOUT_UNKNOWN;
}

static bool can_start(const void *context, struct bytes text, size_t offset)
{
    const struct script_reader *reader = context;
    const uint8_t *start = text.data + offset;
    struct cursor before = {.next = start - 1, .end = start - 1};
    while (before.next > text.data && before.next[-1] != '\n')
        before.next--;
    struct cursor rest = cursor_at(text, offset, false), own = rest;
    trim_end(&before);
    const uint8_t *newline = memchr(start, '\n', cursor_left(&own));
    own.end = newline ? newline : own.end;
    struct script_line line;
    if (!next_script_line(&own, &line))
        return false;
    if (reader->probe.layout == LAYOUT_CALLCHAINS)
        return line.has_tab && !cursor_left(&before);
    // After a warning, this may be the second half of a line.
    rest.next = own.end;
    return !line.has_tab && !find_perf_warning(before) && !find_perf_warning(line.text) &&
           script_begins_sample(reader->probe.layout, reader->probe.absent, &line, rest, &(struct script_header){0});
}

static bool check_options(struct profile *profile, const struct script_reader *reader, struct error *error)
{
    const struct sample_selection *selection = &reader->options->selection;
    const struct {
        bool asked;
        enum script_field field;
        const char *option, *name;
    } needs[] = {
        {selection->pids.count > 0, FIELD_THREAD, OPTION("pid"), "pid"},
        {selection->tids.count > 0, FIELD_THREAD, OPTION("tid"), "tid"},
        {selection->names.count > 0, FIELD_NAME, OPTION("comm"), "comm"},
        {selection->cpus.count > 0, FIELD_CPU, "--cpu", "cpu"},
        {selection->by_time, FIELD_TIME, "--time", "time"},
    };
    const char *input = reader->input->name;
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (needs[i].asked && !(reader->probe.fields & needs[i].field))
            return fail_as(error, ERROR_INVALID_OPTION,
                           "%s: its samples lack the field that %s needs. Print it with `perf script -F +%s`", input,
                           needs[i].option, needs[i].name);
    if (reader->options->itrace)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: a text has no trace for " OPTION("itrace") " to sample. Name the perf.data instead", input);
    if (selection->pids.count && !(reader->probe.fields & FIELD_PROCESS))
        profile_note(profile, NOTE_WARNING,
                     "%s: its samples have one id, by default the thread's, so " OPTION(
                         "pid") " misses a process's other threads. Print both with `perf script -F +pid`",
                     input);
    text_warn_of_unused_search(profile, reader->input, reader->options);
    return true;
}

// A process has the name that its first thread had last.
static void name_processes(const struct script_reader *reader)
{
    AUTO_FREE_TABLE TABLE(struct leader {
        uint32_t pid;
        const uint8_t *place;
        const char *name;
    }) leaders = {0};
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        const struct profile *shard = &reader->shards[job].profile;
        for_each (thread, &shard->threads) {
            const uint8_t *place = reader->workers[job].thread_places.items[thread - shard->threads.items];
            struct leader *leader = thread->pid == thread->tid ? table_entry(&leaders, &thread->pid) : NULL;
            if (leader && (!leader->place || place > leader->place))
                *leader = (struct leader){thread->pid, place, profile_text(shard, thread->name)};
        }
    }
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        struct profile *shard = &reader->shards[job].profile;
        for_each (thread, &shard->threads) {
            uint32_t leader = thread->pid == thread->tid ? NONE : table_find(&leaders, &thread->pid);
            if (leader != NONE)
                thread->process_name = profile_string(shard, leaders.items[leader].name);
        }
    }
}

static void describe_recording(struct profile *profile, const struct script_reader *reader)
{
    if (!profile->command) {
        AUTO_FREE text_buffer command = {0};
        uint32_t line = intern_cursor(profile, script_comment(&reader->probe, "# cmdline : "));
        command_add_shareable_line(&command, profile_text(profile, line), NULL);
        profile->command = profile_string(profile, command.items);
        profile->host = intern_cursor(profile, script_comment(&reader->probe, "# hostname : "));
    }
    uint64_t first = UINT64_MAX, last = 0;
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        first = MIN(first, reader->workers[job].first_time);
        last = MAX(last, reader->workers[job].last_time);
    }
    if (!last)
        return;
    profile->duration += last - first;
    timeline_cover(&profile->timeline, first, last, 0);
    if (reader->options->selection.by_time && !profile->samples.count)
        profile_note(profile, NOTE_NOTICE, "%s: its samples run from %.6f to %.6f", reader->input->name,
                     (double)first / 1e9, (double)last / 1e9);
}

static void read_shards(struct script_reader *reader)
{
    reader->workers = allocate(reader->options->jobs, sizeof *reader->workers);
    for (unsigned job = 0; job < reader->options->jobs; job++)
        reader->workers[job].first_time = UINT64_MAX;
    reader->shards =
        text_read_shards(reader->input, reader->options, (struct text_reader){can_start, read_script_piece, reader});
}

static void free_shards(struct script_reader *reader)
{
    for (struct script_worker *worker = reader->workers; worker < reader->workers + reader->options->jobs; worker++) {
        script_cache_free(&worker->cache);
        vector_free(&worker->events);
        vector_free(&worker->thread_places);
    }
    free(reader->workers);
    text_shards_free(reader->shards, reader->options->jobs);
}

static struct header_evidence gather_evidence(const struct script_reader *reader)
{
    struct header_evidence all = {0};
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        const struct header_evidence *own = &reader->workers[job].evidence;
        all.named += own->named;
        all.without_number += own->without_number;
        all.with_event += own->with_event;
        all.without_event += own->without_event;
        all.has_sure_id |= own->has_sure_id;
        all.has_unpadded_number |= own->has_unpadded_number;
        all.has_sure_event |= own->has_sure_event;
    }
    return all;
}

// A few damaged headers among many show nothing.
static bool is_more_than_damage(uint64_t odd_headers, uint64_t headers)
{
    enum { HEADERS_PER_DAMAGED = 50 };
    return odd_headers > headers / HEADERS_PER_DAMAGED;
}

// Either all headers have an event or none has. So if some have none, the others' belong to their names, as in "a: b".
static bool events_are_names(const struct script_reader *reader)
{
    struct header_evidence all = gather_evidence(reader);
    return reader->probe.layout != LAYOUT_HEADERS && all.with_event && !all.has_sure_event &&
           is_more_than_damage(all.without_event, all.with_event);
}

// Either all headers have a thread's id or none has. So if some have no number, the others' belong to their names,
// as in "Worker 1".
static bool numbers_are_names(const struct script_reader *reader)
{
    struct header_evidence all = gather_evidence(reader);
    return all.without_number && all.without_number < all.named && !all.has_sure_id &&
           (all.has_unpadded_number || (all.without_number > 1 && is_more_than_damage(all.without_number, all.named)));
}

static void read_again_without(struct script_reader *reader, enum script_field field)
{
    free_shards(reader);
    reader->probe.absent |= field;
    reader->probe.fields &= ~reader->probe.absent;
    read_shards(reader);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    struct script_reader reader = {
        .input = input, .options = options, .probe = script_probe_text(input->files.items[0].bytes)};
    reader.times = selection_times(&options->selection, reader.probe.first_time);
    read_shards(&reader);
    if (events_are_names(&reader)) {
        read_again_without(&reader, FIELD_EVENT);
        struct header_evidence all = gather_evidence(&reader);
        reader.probe.fields |= (all.named ? FIELD_NAME : 0) | (all.without_number < all.named ? FIELD_THREAD : 0);
    }
    if (numbers_are_names(&reader))
        read_again_without(&reader, FIELD_THREAD);
    text_warn_of_unreadable(profile, input, reader.shards, options->jobs);
    name_processes(&reader);
    bool loaded = check_options(profile, &reader, error) && merge_script_events(profile, &reader, error);
    if (loaded)
        describe_recording(profile, &reader);
    free_shards(&reader);
    return loaded;
}

const struct format_reader script_format = {recognises, load};
