#include "record/pipeline.h"

#include "base/clock.h"
#include "base/system.h"
#include "formats/perf/task_records.h"
#include "profile/command.h"
#include "record/event_plan.h"
#include "record/synthesize.h"
#include "symbols/file_version.h"

#include <assert.h>
#include <sys/utsname.h>
#include <unistd.h>

// A callchain must fit in a record.
enum { MOST_FRAMES = 7000 };

// A record must hold this much beside its stack copy.
enum { SAMPLE_WITHOUT_STACK = 512 };

// The walker starts afresh at this size, which keeps memory flat.
enum { MOST_LOCATIONS = 1 << 16 };

static void describe_machine(struct record_pipeline *pipeline, const struct record_options *options)
{
    byte_buffer *features = pipeline->writer.features;
    struct utsname system = {0};
    uname(&system);
    pipeline->recording.header.architecture = arena_copy_string(&pipeline->recording.header.arena, system.machine);
    perf_put_counted_string(&features[FEATURE_HOSTNAME], system.nodename);
    perf_put_counted_string(&features[FEATURE_OSRELEASE], system.release);
    perf_put_counted_string(&features[FEATURE_VERSION], "perflame"); // perf data convert fails without one
    perf_put_counted_string(&features[FEATURE_ARCH], system.machine);
    put_u32(&features[FEATURE_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
    put_u32(&features[FEATURE_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    put_bytes(&features[FEATURE_CLOCK_DATA], (uint32_t[]){1, CLOCK_MONOTONIC}, 2 * sizeof(uint32_t));
    put_u64(&features[FEATURE_CLOCK_DATA], clock_now(CLOCK_REALTIME));
    put_u64(&features[FEATURE_CLOCK_DATA], clock_now(CLOCK_MONOTONIC));
    put_u32(&features[FEATURE_CMDLINE], (uint32_t)options->command_line.count);
    for_each (word, &options->command_line)
        perf_put_counted_string(&features[FEATURE_CMDLINE], *word);
}

void pipeline_begin(struct record_pipeline *pipeline, int descriptor, const struct written_event *events, size_t count,
                    const struct record_options *options)
{
    pipeline->unwinds = options->call_graph != GRAPH_DWARF;
    pipeline->options = options;
    pipeline->events = events;
    pipeline->runtimes.module_map = &pipeline->module_map;
    pipeline->architecture = own_architecture();
    pipeline->file_versions.start_time = options->start_time;
    AUTO_FREE struct written_event *stored = allocate(count, sizeof *stored);
    for (size_t i = 0; i < count; i++) {
        perf_header_add_event(&pipeline->recording.header, &events[i].attribute, &events[i].ids);
        stored[i] = events[i];
        stored[i].attribute = pipeline->unwinds ? attribute_after_unwinding(events[i].attribute) : events[i].attribute;
    }
    perf_writer_begin(&pipeline->writer, descriptor, stored, count, options->compress);
    describe_machine(pipeline, options);

    pipeline->search =
        (struct search_context){.options = &pipeline->no_options, .same_kernel = true, .while_recording = true};
    module_map_init(&pipeline->module_map, &pipeline->recording.tasks, &pipeline->search, &(struct build_id){0}, true);
    walker_init(&pipeline->walker, &pipeline->module_map, (struct walker_options){0});
    pipeline->stack_reader.recording = &pipeline->recording;
    symbol_archive_init(&pipeline->archive, &pipeline->recording, &pipeline->module_map, &options->logger);
}

// Anonymous code over a file's may be a copy of that, or JIT code where a closed library was. Only a look at the
// process can tell, so the answer is recorded as a further mapping.
static void apply_change(struct record_pipeline *pipeline, const struct task_change *change)
{
    struct tasks *tasks = &pipeline->recording.tasks;
    uint32_t covered = tasks_file_mapping_under(tasks, change);
    tasks_apply(tasks, change);
    if (covered == NONE)
        return;
    AUTO_FREE byte_buffer records = {0};
    synthesize_covering_mapping(&records, tasks, &tasks->mappings.items[covered], change);
    struct record record;
    struct task_change answer;
    if (!chunk_next_record(&(struct chunk){.records = cursor_over(bytes_of(&records), false)}, &record) ||
        !task_change_read(&pipeline->recording.header, &record, &tasks->strings, &answer))
        return;
    if (answer.text == change->text && !is_memory_path(string_at(&tasks->strings, answer.text)))
        return; // It is a file in its own right.
    answer.map.generation = tasks->files.items[tasks->mappings.items[covered].file].generation;
    if (is_memory_path(string_at(&tasks->strings, answer.text)))
        answer.map.generation = file_version_pack(FILE_VERSION_MISSED, 0, 0);
    put_versioned_mapping(&pipeline->writer.pending, &pipeline->recording.header, &record, answer.map.generation);
    tasks_apply(tasks, &answer);
}

// The kernel reports no arguments, so they are read from the process, unless it has ended or runs another program by
// now. Only the shareable ones are stored. Returns false if the exec has not yet set them up.
static bool note_job_files(struct record_pipeline *pipeline, const struct task_change *exec)
{
    const char *name = string_at(&pipeline->recording.tasks.strings, exec->text);
    AUTO_FREE char *path = format_string("/proc/%u/cmdline", exec->pid);
    CLEANUP(file_close) struct file line = {0};
    struct task_statistics now;
    if (!file_open(&line, NULL, path) || !read_task_statistics(&now, exec->pid, exec->pid) ||
        !equal_strings(now.name, name))
        return true;
    if (!line.bytes.size)
        return now.state == 'Z';
    AUTO_FREE string_vector words = {0};
    for (struct cursor rest = cursor_over(line.bytes, false); cursor_left(&rest) && !rest.failed;)
        vector_push(&words, read_string(&rest));
    AUTO_FREE char *folder = format_string("/proc/%u/cwd", exec->pid);
    AUTO_FREE text_buffer files = {0};
    command_add_files(&files, &words, folder);
    if (files.count)
        job_files_write(&pipeline->writer.features[FEATURE_JOB_FILES],
                        (struct job_files){exec->pid, name, files.items});
    return true;
}

// The repeater's child runs the repeater's code too, until its exec.
static bool runs_repeater(const struct record_pipeline *pipeline, uint32_t pid, uint64_t time)
{
    if (!pipeline->repeater)
        return false;
    const struct tasks *tasks = &pipeline->recording.tasks;
    uint32_t comm = tasks_comm_at(tasks, pid, time);
    return pid == pipeline->repeater || (comm != NONE && tasks->comms.items[comm].parent_pid == pipeline->repeater);
}

static void apply_changes(struct record_pipeline *pipeline)
{
    struct tasks *tasks = &pipeline->recording.tasks;
    range_maps_keep(&tasks->spaces); // The walker has seen these versions.
    vector_sort(&pipeline->changes, compare_task_changes);
    for_each (change, &pipeline->changes) {
        change->time = MAX(change->time, tasks->last_time); // It was being written when the last round ended.
        if (change->kind == CHANGE_EXEC && runs_repeater(pipeline, change->pid, change->time)) {
            cpu_account_add_birth(pipeline->account, change->pid);
            pipeline->account->stand_in = (struct account_stand_in){change->pid, change->time};
        }
        apply_change(pipeline, change);
        // What strangers run on the machine is not ours to keep.
        if (change->kind == CHANGE_EXEC && !pipeline->options->target.whole_machine &&
            !pipeline->options->target.cgroup)
            vector_push(&pipeline->unread_execs, *change);
        if (change->kind == CHANGE_FORK)
            jit_files_note_fork(&pipeline->archive.jit, change->parent.pid, change->pid);
        if (change->kind == CHANGE_FORK && change->pid != change->parent.pid && pipeline->account->processes.count &&
            !runs_repeater(pipeline, change->pid, change->time))
            cpu_account_add_birth(pipeline->account, change->pid);
    }
    vector_keep_if(exec, &pipeline->unread_execs, !note_job_files(pipeline, exec));
    module_map_update(&pipeline->module_map);
    if (symbol_archive_update(&pipeline->archive))
        resolver_forget(&pipeline->walker.resolver);
    if (reads_runtimes(pipeline->options))
        runtimes_update(&pipeline->runtimes, &pipeline->changes);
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

// Ends the callchain that starts at `chain` with the user frames, and corrects its length. `start` is the record's.
static void end_callchain(byte_buffer *out, size_t start, size_t chain, bool in_user_mode, struct deep_result stack)
{
    if (in_user_mode && stack.frames->count &&
        (stack.has_other_leaf || is_runtime_address(stack.frames->items[0].address)))
        memcpy(out->items + start + RECORD_HEADER_SIZE + offsetof(struct common_sample_fields, address),
               &stack.frames->items[0].address, sizeof(uint64_t));
    put_user_chain(out, stack);
    uint64_t length = (out->count - chain) / sizeof length;
    memcpy(out->items + chain - sizeof length, &length, sizeof length);
}

// Writes the frames that the runtimes have named since the last call, and passes on what they have to say.
static void follow_runtimes(struct record_pipeline *pipeline, uint64_t time)
{
    struct runtimes *runtimes = &pipeline->runtimes;
    for (size_t *next = &pipeline->written_runtime_frames; *next < runtimes->namer.frames.count; ++*next)
        runtime_frame_write(&pipeline->writer.pending, pipeline->events[0].ids.items[0], &runtimes->namer.strings,
                            (struct numbered_runtime_frame){(uint32_t)*next, runtimes->namer.frames.items[*next]});
    for_each (message, &runtimes->messages) {
        pipeline->options->logger.notice("%s", *message);
        free((char *)*message);
    }
    runtimes->messages.count = 0;
    if (runtimes->patience) {
        pipeline->runtime_patience = runtimes->patience;
        pipeline->last_runtime_sample = time;
    }
}

// Where a sample comes from, which decides how its interpreter's frames are captured.
struct sample_source {
    size_t event;
    const struct bytes *capture; // as for pipeline_add_sample()
    bool is_own;                 // The recorder has taken it, from a thread that was stopped or blocked.
    uint64_t thread_pointer;     // only for an allocation
};

static bool samples_time(const struct record_pipeline *pipeline, size_t event)
{
    return perf_event_samples_time(&pipeline->recording.header.events.items[event]);
}

// Unwinds a sample, and merges the interpreter's frames into it unless that is NULL.
static struct deep_result unwind_and_merge(struct record_pipeline *pipeline, size_t event,
                                           const struct stack_sample *sample, const struct runtime_process *interpreter,
                                           struct bytes capture)
{
    struct deep_result stack = deep_stacks_walk(pipeline->deep_stacks, &pipeline->walker, sample,
                                                samples_time(pipeline, event), capture.size > 0);
    if (!interpreter)
        return stack;
    struct runtime_stack mixed = interpreter->binary->type->merge(interpreter->instance, capture,
                                                                  (struct runtime_stack){stack.frames, stack.end});
    return (struct deep_result){mixed.frames, mixed.end, stack.has_other_leaf};
}

static bool has_runtime_frame(const unwound_vector *frames)
{
    for_each (frame, frames)
        if (is_runtime_address(frame->address))
            return true;
    return false;
}

static void tell_of_refusal(struct record_pipeline *pipeline, const struct runtime_process *interpreter)
{
    uint32_t type = pipeline->events[0].attribute.type;
    runtimes_tell_of_problem(&pipeline->runtimes, interpreter->binary,
                             type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT
                                 ? "its own cannot be read at a tracepoint or a breakpoint"
                                 : "that takes BPF, which root has, or else a clock and the right to stop it");
}

static struct deep_result unwind_by_stop(struct record_pipeline *pipeline, size_t event, struct stack_sample *sample,
                                         const struct runtime_process *interpreter)
{
    struct interpreter_stop *stop = &pipeline->interpreter_stop;
    struct bytes none = {0};
    if (!interpreter_stop_is_worthwhile(stop, sample->tid)) {
        struct deep_result stack = unwind_and_merge(pipeline, event, sample, interpreter, none);
        if (!has_runtime_frame(stack.frames))
            return stack;
        interpreter_stop_note_thread(stop, sample->tid);
    }
    struct tracer *tracer = samples_time(pipeline, event) ? pipeline->deep_stacks->tracer : NULL;
    enum stand_in result = interpreter_stop_stand_in(stop, tracer, interpreter, sample);
    if (result == STAND_IN_REFUSED && interpreter->memory.descriptor >= 0 && event == 0)
        tell_of_refusal(pipeline, interpreter);
    struct deep_result stack =
        unwind_and_merge(pipeline, event, sample, result == STAND_IN_REFUSED ? NULL : interpreter,
                         result == STAND_IN_MADE ? bytes_of(&stop->capture) : none);
    stack.has_other_leaf |= result == STAND_IN_MADE;
    return stack;
}

static struct deep_result unwind_sample(struct record_pipeline *pipeline, struct sample_source source,
                                        struct stack_sample *sample)
{
    const struct runtime_process *interpreter = runtimes_selected_interpreter(&pipeline->runtimes);
    if (!interpreter || (source.is_own && interpreter->memory.descriptor < 0))
        return unwind_and_merge(pipeline, source.event, sample, NULL, (struct bytes){0});
    if (!source.capture && !source.is_own)
        return unwind_by_stop(pipeline, source.event, sample, interpreter);
    return unwind_and_merge(pipeline, source.event, sample, interpreter,
                            source.capture
                                ? *source.capture
                                : interpreter_stop_capture_own(&pipeline->interpreter_stop, interpreter, sample));
}

static struct deep_result unwind_allocation(struct record_pipeline *pipeline, struct sample_source source,
                                            const struct stack_sample *sample)
{
    const struct runtime_process *interpreter = runtimes_selected_interpreter(&pipeline->runtimes);
    interpreter = interpreter && interpreter->memory.descriptor >= 0 && sample->holds_still ? interpreter : NULL;
    AUTO_FREE byte_buffer capture = {0};
    if (interpreter) {
        remote_cache_forget(interpreter->memory.cache);
        interpreter->binary->type->capture(interpreter->instance, source.thread_pointer, &capture);
    }
    return unwind_and_merge(pipeline, source.event, sample, interpreter, bytes_of(&capture));
}

// What is read of a thread that holds still is true of its sample, however late that is read.
static void select_runtimes(struct record_pipeline *pipeline, struct stack_sample *sample)
{
    uint64_t time = sample->holds_still ? UINT64_MAX - 1 : sample->time;
    sample->foreign = runtimes_select(&pipeline->runtimes, sample->pid, sample->tid, time);
}

// Counts a sample and walks its stack, which shows which files are worth keeping. The result has no frames if the
// sample is to be stored as it is.
static struct deep_result walk_sample(struct record_pipeline *pipeline, struct sample_source source,
                                      struct stack_sample *sample, uint64_t period)
{
    if (pipeline->recording.sample_count++ == 0)
        pipeline->recording.fingerprint = sample->time;
    if (source.event == 0)
        cpu_account_add_sample(pipeline->account, sample->pid, period);
    if (pipeline->options->every && pipeline->deep_stacks->tracer &&
        perf_event_is_software(&pipeline->recording.header.events.items[source.event], PERF_COUNT_SW_CONTEXT_SWITCHES))
        last_registers_note(&pipeline->last_registers, sample->pid, sample->tid, sample->registers);
    if (pipeline->walker.resolver.locations.count >= MOST_LOCATIONS) {
        symbol_archive_forget_locations(&pipeline->archive);
        walker_free(&pipeline->walker);
        walker_init(&pipeline->walker, &pipeline->module_map, (struct walker_options){0});
    }
    struct deep_result stack = {0};
    select_runtimes(pipeline, sample);
    if (source.thread_pointer)
        stack = unwind_allocation(pipeline, source, sample);
    else if (pipeline->unwinds && pipeline->events[source.event].attribute.sample_type & PERF_SAMPLE_STACK_USER)
        stack = unwind_sample(pipeline, source, sample);
    else
        walker_walk(&pipeline->walker, sample);
    stack.has_other_leaf |= sample->foreign || pipeline->walker.stack.is_rewound;
    symbol_archive_note_locations(&pipeline->archive, &pipeline->walker.resolver);
    follow_runtimes(pipeline, sample->time);
    return stack;
}

void pipeline_capture_stopped(struct record_pipeline *pipeline, uint32_t pid, uint32_t tid, const uint64_t *registers)
{
    runtimes_select(&pipeline->runtimes, pid, tid, clock_now(CLOCK_MONOTONIC));
    const struct runtime_process *interpreter = runtimes_selected_interpreter(&pipeline->runtimes);
    if (interpreter)
        interpreter_stop_read(&pipeline->interpreter_stop, pipeline->deep_stacks->tracer, interpreter, tid, registers);
}

static size_t size_before_user_chain(struct cursor chain)
{
    size_t size = 0;
    while (cursor_left(&chain) && read_u64(&chain) != (uint64_t)PERF_CONTEXT_USER)
        size += sizeof(uint64_t);
    return size;
}

// The time is accounted for, so that it does not come back as [not sampled].
static bool drop_if_repeaters(struct record_pipeline *pipeline, size_t event, uint32_t pid, uint64_t time,
                              uint64_t period)
{
    bool drops = runs_repeater(pipeline, pid, time);
    if (drops && event == 0)
        cpu_account_add_sample(pipeline->account, pid, period);
    return drops;
}

// Moves a sample that fell within a probe back to the program's own code. Returns whether it has, and the sample's
// registers are then in `registers`.
static bool leave_trap(const struct record_pipeline *pipeline, struct stack_sample *sample,
                       uint64_t registers[SAMPLED_REGISTERS])
{
    struct bytes room = {(const uint8_t *)registers, SAMPLED_REGISTERS * sizeof *registers};
    if (!pipeline->traps || cursor_left(&sample->registers) != room.size)
        return false;
    memcpy(registers, sample->registers.next, room.size);
    uint64_t *counter = &registers[SAMPLED_PROGRAM_COUNTER],
             address = traps_true_address(pipeline->traps, &pipeline->recording.tasks, sample->pid,
                                          (struct single_step){sample->time, *counter, sample->tid},
                                          registers[SAMPLED_STACK_POINTER]);
    if (address == *counter)
        return false;
    sample->user_leaf = *counter = address;
    sample->registers = cursor_over(room, false);
    return true;
}

void pipeline_add_sample(struct record_pipeline *pipeline, const struct record *record, const struct bytes *capture,
                         struct stack_copy other_stack)
{
    struct perf_sample source;
    struct stack_sample sample;
    if (!perf_sample_read(&pipeline->recording.header, record, SAMPLE_WHOLE, &source) ||
        drop_if_repeaters(pipeline, source.event, source.pid, source.time, source.period))
        return;
    perf_stack_read(&pipeline->stack_reader, &source, source.time, &sample);
    sample.other_stack = other_stack;
    uint64_t registers[SAMPLED_REGISTERS];
    bool was_in_trap = leave_trap(pipeline, &sample, registers);
    struct deep_result stack =
        walk_sample(pipeline, (struct sample_source){source.event, capture, .is_own = false}, &sample, source.period);
    stack.has_other_leaf |= was_in_trap;
    byte_buffer *out = &pipeline->writer.pending;
    if (!stack.frames) {
        perf_put_record(out, record);
        return;
    }
    size_t start = perf_begin_record(out, record->type, record->misc);
    size_t kernel_size = size_before_user_chain(source.callchain);
    put_bytes(out, record->body.next, (size_t)(source.callchain.next - record->body.next) + kernel_size);
    end_callchain(out, start, out->count - kernel_size, source.mode == PERF_RECORD_MISC_USER, stack);
    if (cursor_left(&source.raw))
        put_bytes(out, source.callchain.end, (size_t)(source.raw.end - source.callchain.end));
    perf_end_record(out, start);
}

size_t pipeline_stack_room(const struct written_event *event)
{
    return MIN(event->attribute.sample_stack_user, LARGEST_STACK_COPY - SAMPLE_WITHOUT_STACK);
}

static void fill_in_own_sample(const struct record_pipeline *pipeline, const struct written_event *event,
                               struct stack_sample *sample)
{
    size_t size = cursor_left(&sample->copy), room = pipeline_stack_room(event);
    assert(size <= room);
    sample->moment = sample->time;
    sample->end = STACK_BROKEN_UNWIND;
    sample->placeholder = LOCATION_UNMAPPED;
    sample->architecture = pipeline->architecture;
    sample->register_mask = event->attribute.sample_regs_user;
    sample->has_copy = room > 0;
    sample->copy_is_cut = size == room;
}

bool pipeline_stack_is_complete(struct record_pipeline *pipeline, const struct written_event *event,
                                struct stack_sample sample)
{
    fill_in_own_sample(pipeline, event, &sample);
    select_runtimes(pipeline, &sample);
    struct sample_source source = {(size_t)(event - pipeline->events), NULL, .is_own = true};
    return unwind_sample(pipeline, source, &sample).end == STACK_COMPLETE;
}

void pipeline_add_stack(struct record_pipeline *pipeline, const struct written_event *event, struct stack_sample sample,
                        uint64_t period)
{
    if (drop_if_repeaters(pipeline, (size_t)(event - pipeline->events), sample.pid, sample.time, period))
        return;
    size_t size = cursor_left(&sample.copy), room = pipeline_stack_room(event);
    fill_in_own_sample(pipeline, event, &sample);
    struct deep_result stack = walk_sample(
        pipeline, (struct sample_source){(size_t)(event - pipeline->events), NULL, .is_own = true}, &sample, period);

    byte_buffer *out = &pipeline->writer.pending;
    size_t start = perf_begin_record(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    struct common_sample_fields fields = {
        event->ids.items[0], sample.user_leaf, sample.pid, sample.tid, sample.time, 0, period};
    put_bytes(out, &fields, sizeof fields - (event->attribute.sample_type & PERF_SAMPLE_PERIOD ? 0 : sizeof period));
    if (stack.frames) {
        put_u64(out, 0);
        end_callchain(out, start, out->count, true, stack);
    } else if (sample.has_copy) {
        put_bytes(out, (uint64_t[]){0, PERF_SAMPLE_REGS_ABI_64}, 2 * sizeof(uint64_t)); // The callchain is empty.
        put_bytes(out, sample.registers.next, cursor_left(&sample.registers));
        put_u64(out, room);
        put_bytes(out, sample.copy.next, size);
        put_zeros(out, room - size);
        put_u64(out, size);
    } else {
        put_bytes(out, (uint64_t[]){2, (uint64_t)PERF_CONTEXT_USER, sample.user_leaf}, 3 * sizeof(uint64_t));
    }
    perf_end_record(out, start);
}

// One frame, such as operator new's, may lie between two of the sampler's. Beyond more than one, the sampler has been
// interrupted by the program's own code, such as a signal handler.
static size_t count_sampler_frames(const unwound_vector *frames, struct allocation allocation)
{
    size_t count = 0;
    for (size_t i = 0; i + 1 < frames->count && i <= count + 1; i++)
        if (frames->items[i].address >= allocation.sampler_start && frames->items[i].address < allocation.sampler_end)
            count = i + 1;
    return count;
}

struct allocation_site pipeline_add_allocation(struct record_pipeline *pipeline, struct stack_sample sample,
                                               struct allocation allocation)
{
    size_t event = pipeline->recording.header.events.count - 1;
    if (drop_if_repeaters(pipeline, event, sample.pid, sample.time, allocation.period))
        return (struct allocation_site){0};
    sample.moment = sample.time;
    sample.end = STACK_BROKEN_UNWIND;
    sample.placeholder = LOCATION_UNMAPPED;
    sample.architecture = pipeline->architecture;
    sample.register_mask = pipeline->architecture->usual_register_mask;
    sample.has_copy = true;
    struct sample_source source = {event, NULL, true, MAX(allocation.thread_pointer, 1)};
    struct deep_result stack = walk_sample(pipeline, source, &sample, allocation.period);
    size_t own = count_sampler_frames(stack.frames, allocation);
    unwound_vector callers = {stack.frames->items + own, .count = stack.frames->count - own};
    stack.frames = &callers;

    byte_buffer *out = &pipeline->writer.pending;
    size_t start = perf_begin_record(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    struct common_sample_fields fields = {pipeline->events[event].ids.items[0], sample.user_leaf, sample.pid,
                                          sample.tid, .time = sample.time};
    put_bytes(out, &fields, offsetof(struct common_sample_fields, cpu));
    put_u64(out, allocation.period);
    put_u64(out, 0);
    stack.has_other_leaf = true;
    end_callchain(out, start, out->count, true, stack);
    put_u64(out, allocation.size);
    perf_end_record(out, start);
    return (struct allocation_site){callers, runtimes_selected_interpreter(&pipeline->runtimes) != NULL};
}

// Whose a switch is can be told only once the changes of its round have been applied.
static void put_switches_of_runs(struct record_pipeline *pipeline, const byte_buffer *records)
{
    struct record record;
    struct perf_sample trailer;
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);) {
        if (record.type != PERF_RECORD_SWITCH)
            continue;
        perf_sample_read_trailer(&pipeline->recording.header, &record, &trailer);
        if (!runs_repeater(pipeline, trailer.pid, trailer.time))
            perf_put_record(&pipeline->writer.pending, &record);
    }
}

void pipeline_feed(struct record_pipeline *pipeline, byte_buffer *records)
{
    struct recording *recording = &pipeline->recording;
    struct string_table *strings = &recording->tasks.strings;
    struct record record;
    struct task_change change;
    pipeline->changes.count = 0;
    for (struct chunk chunk = {.records = cursor_over(bytes_of(records), false)}; chunk_next_record(&chunk, &record);) {
        assert(record.type != PERF_RECORD_SAMPLE);
        bool is_change = task_change_read(&recording->header, &record, strings, &change);
        if (pipeline->repeater && (is_change ? change.pid == pipeline->repeater : record.type == PERF_RECORD_SWITCH))
            continue;
        // In the file a run begins with its exec, as a single command does.
        if (pipeline->repeater && is_change && change.kind == CHANGE_FORK && change.parent.pid == pipeline->repeater) {
            vector_push(&pipeline->changes, change);
            continue;
        }
        if (is_change && record.type == PERF_RECORD_MMAP2 &&
            file_versions_identify(&pipeline->file_versions, &change, string_at(strings, change.text)))
            put_versioned_mapping(&pipeline->writer.pending, &recording->header, &record, change.map.generation);
        else
            perf_put_record(&pipeline->writer.pending, &record);
        if (is_change)
            vector_push(&pipeline->changes, change);
        if (record.type == PERF_RECORD_LOST) {
            cursor_skip(&record.body, 8); // id
            recording->lost_samples += read_u64(&record.body);
        }
    }
    apply_changes(pipeline);
    if (pipeline->repeater)
        put_switches_of_runs(pipeline, records);
    records->count = 0;
}

uint64_t pipeline_patience(const struct record_pipeline *pipeline, uint64_t now)
{
    uint64_t fresh = pipeline->file_versions.last_fresh;
    if (deep_stacks_are_in_use(pipeline->deep_stacks, now) || (fresh && now < fresh + NANOSECONDS_PER_SECOND / 2))
        return 0;
    bool has_runtime = pipeline->runtime_patience && now < pipeline->last_runtime_sample + NANOSECONDS_PER_SECOND;
    return has_runtime ? pipeline->runtime_patience : UINT64_MAX;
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
    interpreter_stop_free(&pipeline->interpreter_stop);
    runtimes_free(&pipeline->runtimes);
    symbol_archive_free(&pipeline->archive);
    file_versions_free(&pipeline->file_versions);
    table_free(&pipeline->last_registers);
    vector_free(&pipeline->changes);
    vector_free(&pipeline->unread_execs);
    walker_free(&pipeline->walker);
    module_map_free(&pipeline->module_map);
    recording_free(&pipeline->recording);
}
