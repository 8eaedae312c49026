#include "record/pipeline.h"

#include "base/clock.h"
#include "formats/perf/task_records.h"
#include "record/plan.h"

#include <sys/utsname.h>
#include <unistd.h>

// A callchain must fit in a record.
enum { MOST_FRAMES = 7000 };

// The walker starts afresh at this many sites, which keeps memory flat.
enum { MOST_LOCATIONS = 1 << 16 };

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
    module_map_init(&pipeline->module_map, &pipeline->recording.tasks, &pipeline->search, &(struct build_id){0}, true);
    walker_init(&pipeline->walker, &pipeline->module_map, (struct walker_options){0});
    pipeline->stack_reader.recording = &pipeline->recording;
    symbol_archive_init(&pipeline->archive, &pipeline->recording, &pipeline->module_map, &options->logger);
}

static void apply_changes(struct record_pipeline *pipeline)
{
    struct tasks *tasks = &pipeline->recording.tasks;
    range_maps_keep(&tasks->spaces); // The walker has seen these versions.
    vector_sort(&pipeline->changes, compare_task_changes);
    for_each (change, &pipeline->changes) {
        change->time = MAX(change->time, tasks->last_time); // It was being written when the last round ended.
        tasks_apply(tasks, change);
        if (change->kind == CHANGE_FORK)
            jit_files_note_fork(&pipeline->archive.jit, change->parent.pid, change->pid);
        if (change->kind == CHANGE_FORK && change->pid != change->parent.pid && pipeline->account->processes.count)
            cpu_account_add_birth(pipeline->account, change->pid);
    }
    module_map_update(&pipeline->module_map);
    if (symbol_archive_update(&pipeline->archive))
        resolver_forget(&pipeline->walker.resolver);
}

static void restart_walker(struct record_pipeline *pipeline)
{
    symbol_archive_forget_locations(&pipeline->archive);
    walker_free(&pipeline->walker);
    walker_init(&pipeline->walker, &pipeline->module_map, (struct walker_options){0});
}

// Appends a stack as callchain entries.
static void put_user_chain(byte_buffer *out, struct deep_result stack)
{
    if (!stack.frames->count)
        return;
    bool fits = stack.frames->count <= MOST_FRAMES;
    put_u64(out, (uint64_t)PERF_CONTEXT_USER);
    for (size_t i = 0; i < MIN(stack.frames->count, MOST_FRAMES); i++)
        put_u64(out, stack.frames->items[i].address + (i > 0));
    enum cut_reason reason = stack.end == STACK_COPY_ENDED || !fits ? CUT_COPY_ENDED
                             : stack.end == STACK_COPY_STOPPED      ? CUT_COPY_STOPPED
                                                                    : CUT_BROKEN;
    if (stack.end != STACK_COMPLETE || !fits)
        put_u64(out, cut_mark(reason, NONE));
}

static void put_unwound_sample(struct record_pipeline *pipeline, const struct record *record,
                               const struct perf_sample *sample, struct deep_result stack)
{
    byte_buffer *out = &pipeline->writer.pending;
    size_t start = begin_record(out, record->type, record->misc);
    put_bytes(out, record->body.next, (size_t)(sample->callchain.next - record->body.next));
    if (stack.is_from_stop && sample->mode == PERF_RECORD_MISC_USER)
        memcpy(out->items + start + RECORD_HEADER_SIZE + offsetof(struct common_sample_fields, address),
               &stack.frames->items[0].address, sizeof(uint64_t));
    size_t chain = out->count;
    put_bytes(out, sample->callchain.next, cursor_left(&sample->callchain));
    put_user_chain(out, stack);
    uint64_t length = (out->count - chain) / sizeof length;
    memcpy(out->items + chain - sizeof length, &length, sizeof length);
    if (cursor_left(&sample->raw))
        put_bytes(out, sample->callchain.end, (size_t)(sample->raw.end - sample->callchain.end));
    end_record(out, start);
}

void pipeline_add_sample(struct record_pipeline *pipeline, const struct record *record)
{
    struct recording *recording = &pipeline->recording;
    struct perf_sample sample;
    if (!perf_sample_read(&recording->header, record, SAMPLE_WHOLE, &sample))
        return;
    if (recording->sample_count++ == 0)
        recording->fingerprint = sample.time;
    if (sample.event == 0)
        cpu_account_add_sample(pipeline->account, sample.pid, sample.period);
    if (pipeline->walker.resolver.locations.count >= MOST_LOCATIONS)
        restart_walker(pipeline);
    struct stack_sample stack;
    perf_stack_read(&pipeline->stack_reader, &sample, sample.time, &stack);
    if (pipeline->unwinds && recording->header.events.items[sample.event].sample_type & PERF_SAMPLE_STACK_USER) {
        put_unwound_sample(pipeline, record, &sample,
                           deep_stacks_walk(pipeline->deep_stacks, &pipeline->walker, &stack,
                                            perf_event_samples_time(&recording->header.events.items[sample.event])));
    } else {
        walker_walk(&pipeline->walker, &stack); // The walk shows which files are worth keeping.
        put_record(&pipeline->writer.pending, record);
    }
    symbol_archive_note_locations(&pipeline->archive, &pipeline->walker.resolver);
}

static void add_record(struct record_pipeline *pipeline, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        pipeline_add_sample(pipeline, record);
        return;
    }
    if (record->type == PERF_RECORD_LOST) {
        struct cursor body = record->body;
        cursor_skip(&body, 8); // id
        pipeline->recording.lost_samples += read_u64(&body);
    }
    put_record(&pipeline->writer.pending, record);
}

void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records)
{
    struct recording *recording = &pipeline->recording;
    struct record record;
    struct task_change change;
    pipeline->changes.count = 0;
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);) {
        file_versions_stamp(&pipeline->file_versions, &recording->header, &record);
        if (task_change_read(&recording->header, &record, &recording->tasks.strings, &change))
            vector_push(&pipeline->changes, change);
    }
    apply_changes(pipeline);
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);)
        add_record(pipeline, &record);
    records->count = 0;
}

void pipeline_finish(struct record_pipeline *pipeline, const char *output)
{
    symbol_archive_list_build_ids(&pipeline->archive, &pipeline->writer.features[FEATURE_BUILD_ID]);
    perf_writer_finish(&pipeline->writer);
    if (output)
        symbol_archive_finish(&pipeline->archive, output);
}

void pipeline_free(struct record_pipeline *pipeline)
{
    symbol_archive_free(&pipeline->archive);
    file_versions_free(&pipeline->file_versions);
    vector_free(&pipeline->changes);
    walker_free(&pipeline->walker);
    module_map_free(&pipeline->module_map);
    recording_free(&pipeline->recording);
}
