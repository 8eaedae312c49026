#include "record/pipeline.h"

#include "base/clock.h"
#include "perfdata/task_records.h"
#include "record/plan.h"

#include <sys/utsname.h>
#include <unistd.h>

// A callchain must fit in a record.
enum { MOST_FRAMES = 7000 };

// Joins are settled whenever there are this many links and sites, which keeps memory flat; sooner if no stack waits for
// one.
enum { MOST_LINKS = 1 << 18, MOST_IDLE_LINKS = 1 << 16 };

static void describe_machine(struct record_pipeline *pipeline, const struct record_options *options)
{
    byte_buffer *features = pipeline->writer.features;
    struct utsname system = {0};
    uname(&system);
    pipeline->recording.header.architecture = arena_copy_string(&pipeline->recording.header.arena, system.machine);
    put_counted_string(&features[FEATURE_HOSTNAME], system.nodename);
    put_counted_string(&features[FEATURE_OSRELEASE], system.release);
    put_counted_string(&features[FEATURE_VERSION], "perflame"); // perf data convert fails without one
    put_counted_string(&features[FEATURE_ARCH], system.machine);
    put_u32(&features[FEATURE_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
    put_u32(&features[FEATURE_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    put_bytes(&features[FEATURE_CLOCK_DATA], (uint32_t[]){1, CLOCK_MONOTONIC}, 2 * sizeof(uint32_t));
    put_u64(&features[FEATURE_CLOCK_DATA], clock_now(CLOCK_REALTIME));
    put_u64(&features[FEATURE_CLOCK_DATA], clock_now(CLOCK_MONOTONIC));
    put_u32(&features[FEATURE_CMDLINE], (uint32_t)options->command_line.count);
    for_each (word, &options->command_line)
        put_counted_string(&features[FEATURE_CMDLINE], *word);
}

void pipeline_begin(struct record_pipeline *pipeline, int descriptor, const struct written_event *events, size_t count,
                    const struct record_options *options)
{
    pipeline->unwinds = options->call_graph != GRAPH_DWARF;
    struct perf_header *header = &pipeline->recording.header;
    struct written_event *stored = allocate(count, sizeof *stored);
    byte_buffer body = {0};
    header->is_pipe = true;
    for (size_t i = 0; i < count; i++) {
        body.count = 0;
        put_bytes(&body, &events[i].attribute, sizeof events[i].attribute);
        put_bytes(&body, events[i].ids.items, events[i].ids.count * sizeof(uint64_t));
        perf_header_absorb(header,
                           &(struct record){.type = RECORD_HEADER_ATTR, .body = cursor_over(bytes_of(&body), false)});
        stored[i] = events[i];
        stored[i].attribute = pipeline->unwinds ? attribute_after_unwinding(events[i].attribute) : events[i].attribute;
    }
    perf_writer_begin(&pipeline->writer, descriptor, stored, count, options->compress);
    vector_free(&body);
    free(stored);
    describe_machine(pipeline, options);

    pipeline->search = (struct search){.options = &pipeline->no_options, .same_kernel = true, .while_recording = true};
    catalog_init(&pipeline->catalog, &pipeline->recording.tasks, &pipeline->search, &(struct build_id){0}, true);
    walker_init(&pipeline->walker, &pipeline->recording, &pipeline->catalog);
    pipeline->keeper =
        (struct keeper){.recording = &pipeline->recording, .catalog = &pipeline->catalog, .voice = &options->voice};
}

void pipeline_preview(void *context, const struct record *record)
{
    struct record_pipeline *pipeline = context;
    struct task_change change;
    if (task_change_read(&pipeline->recording.header, record, &pipeline->recording.tasks.strings, &change))
        vector_push(&pipeline->changes, change);
}

void pipeline_apply(void *context, const struct record *unused)
{
    (void)unused;
    struct record_pipeline *pipeline = context;
    struct tasks *tasks = &pipeline->recording.tasks;
    range_maps_keep(&tasks->spaces); // the walker has seen these versions
    vector_sort(&pipeline->changes, compare_task_changes);
    for_each (change, &pipeline->changes) {
        change->time = MAX(change->time, tasks->last_time); // it was being written when the last round ended
        tasks_apply(tasks, change);
        if (change->kind == CHANGE_FORK)
            jit_files_note_fork(&pipeline->keeper.jit, change->parent.pid, change->pid);
    }
    pipeline->changes.count = 0;
    live_stacks_begin_round(&pipeline->live_stacks);
    catalog_update(&pipeline->catalog);
    if (keeper_update(&pipeline->keeper))
        site_finder_forget(&pipeline->walker.finder);
}

static void note_used_binaries(struct record_pipeline *pipeline)
{
    while (pipeline->used.count < pipeline->catalog.binaries.count)
        vector_push(&pipeline->used, false);
    for_each (site, &pipeline->walker.finder.sites)
        if (site->kind == SITE_BINARY)
            pipeline->used.items[site->source] = true;
}

// And starts afresh, without the links and the sites that they refer to.
static void settle_joins(struct record_pipeline *pipeline)
{
    links_settle(&pipeline->links);
    for (uint32_t i = 0; i < pipeline->links.links.count; i++) {
        const struct link *link = &pipeline->links.links.items[i];
        uint32_t caller = link->caller == (uint32_t)LINK_AT_ENTRY ? NONE : pipeline->links_settled + link->caller;
        if (link->joinable)
            put_bytes(&pipeline->writer.features[FEATURE_JOINS],
                      &(struct stored_join){pipeline->links_settled + i, caller, link->address + 1},
                      sizeof(struct stored_join));
    }
    pipeline->links_settled += (uint32_t)pipeline->links.links.count;
    pipeline->has_cut_stacks = false;
    links_free(&pipeline->links);
    note_used_binaries(pipeline);
    walker_free(&pipeline->walker);
    walker_init(&pipeline->walker, &pipeline->recording, &pipeline->catalog);
}

// The user part of the walker's last stack, as callchain entries.
static void put_user_chain(struct record_pipeline *pipeline, const struct perf_sample *sample)
{
    struct walker *walker = &pipeline->walker;
    byte_buffer *out = &pipeline->writer.pending;
    if (!walker->unwound.count)
        return;
    uint32_t life = tasks_life_at(&pipeline->recording.tasks, sample->tid, sample->time);
    uint32_t link = life == NONE ? NONE : links_observe(&pipeline->links, walker, life);
    bool fits = walker->unwound.count <= MOST_FRAMES;
    put_u64(out, (uint64_t)PERF_CONTEXT_USER);
    for (size_t i = 0; i < MIN(walker->unwound.count, MOST_FRAMES); i++)
        put_u64(out, walker->unwound.items[i].address + (i > 0));
    enum cut_reason reason = walker->end == STACK_COPY_ENDED || !fits ? CUT_COPY_ENDED
                             : walker->end == STACK_COPY_STOPPED      ? CUT_COPY_STOPPED
                                                                      : CUT_BROKEN;
    if (walker->end != STACK_COMPLETE || !fits)
        put_u64(out, cut_mark(reason, link == NONE || !fits ? NONE : pipeline->links_settled + link));
    if (link != NONE)
        live_stacks_witness(&pipeline->live_stacks, walker, &pipeline->links, sample, link);
    pipeline->has_cut_stacks |= link != NONE;
}

static void put_unwound_sample(struct record_pipeline *pipeline, const struct record *record,
                               const struct perf_sample *sample)
{
    byte_buffer *out = &pipeline->writer.pending;
    size_t start = begin_record(out, record->type, record->misc);
    put_bytes(out, record->body.next, (size_t)(sample->callchain.next - record->body.next));
    size_t chain = out->count;
    put_bytes(out, sample->callchain.next, cursor_left(&sample->callchain));
    put_user_chain(pipeline, sample);
    uint64_t length = (out->count - chain) / sizeof length;
    memcpy(out->items + chain - sizeof length, &length, sizeof length);
    if (cursor_left(&sample->raw))
        put_bytes(out, sample->callchain.end, (size_t)(sample->raw.end - sample->callchain.end));
    end_record(out, start);
}

void pipeline_consume(void *context, const struct record *record)
{
    struct record_pipeline *pipeline = context;
    struct recording *recording = &pipeline->recording;
    struct perf_sample sample;
    if (record->type == PERF_RECORD_SAMPLE && perf_sample_read(&recording->header, record, SAMPLE_WHOLE, &sample)) {
        if (recording->sample_count++ == 0)
            recording->fingerprint = sample.time;
        if (pipeline->links.links.count + pipeline->walker.finder.sites.count >=
            (pipeline->has_cut_stacks ? MOST_LINKS : MOST_IDLE_LINKS))
            settle_joins(pipeline);
        walk_sample(&pipeline->walker, &sample, sample.time); // also shows which files are worth keeping
        if (pipeline->unwinds && recording->header.events.items[sample.event].sample_type & PERF_SAMPLE_STACK_USER) {
            put_unwound_sample(pipeline, record, &sample);
            return;
        }
    } else if (record->type == PERF_RECORD_LOST) {
        struct cursor body = record->body;
        cursor_skip(&body, 8); // id
        recording->lost_samples += read_u64(&body);
    }
    put_bytes(&pipeline->writer.pending, record->body.next - RECORD_HEADER_SIZE,
              RECORD_HEADER_SIZE + cursor_left(&record->body));
}

void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records)
{
    struct record record;
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);)
        pipeline_preview(pipeline, &record);
    pipeline_apply(pipeline, NULL);
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);)
        pipeline_consume(pipeline, &record);
    records->count = 0;
}

void pipeline_finish(struct record_pipeline *pipeline, const char *output)
{
    settle_joins(pipeline);
    const bool *used = pipeline->used.items;
    keeper_list_build_ids(&pipeline->keeper, used, &pipeline->writer.features[FEATURE_BUILD_ID]);
    perf_writer_finish(&pipeline->writer);
    if (output)
        keeper_save(&pipeline->keeper, output, used);
}

void pipeline_free(struct record_pipeline *pipeline)
{
    keeper_free(&pipeline->keeper);
    live_stacks_free(&pipeline->live_stacks);
    links_free(&pipeline->links);
    vector_free(&pipeline->changes);
    vector_free(&pipeline->used);
    walker_free(&pipeline->walker);
    catalog_free(&pipeline->catalog);
    recording_free(&pipeline->recording);
}
