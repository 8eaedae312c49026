// The input is a script that starts a real runtime. That is sampled and then stopped, and the bytes say how its memory
// is to look spoilt: the number of the first sample to unwind, and then edits. seeds_runtimes.py writes them.
#include "harness.h"

#include "base/subprocess.h"
#include "base/system.h"
#include "formats/perf/heap_log.h"
#include "formats/perf/recording.h"
#include "formats/perf/task_records.h"
#include "record/event_plan.h"
#include "record/ptrace/tracer.h"
#include "record/synthesize.h"
#include "runtime/runtimes.h"
#include "unwind/walker.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 150, SAMPLES_PER_TRIAL = 3, COPY_SIZE = 32 << 10, MOST_EDITS = 16, MOST_LOCATIONS = 1 << 16 };

enum operation { SET, ADD, POINT_AT_ITSELF, REPEAT_EARLIER, SET_ON_STACK, OPERATION_COUNT };

// An edit takes its address from one read. It then lasts, so that it can close a list into a loop.
struct edit {
    uint8_t reader; // Those who read are numbered as they turn up, which gives a rare one the chance of a frequent one.
    uint8_t operation, size;
    uint16_t read, offset;
    uint64_t value, address;
};

struct snapshot {
    uint32_t tid;
    uint64_t thread_pointer, registers[SAMPLED_REGISTERS];
    byte_buffer copy;
};

static struct {
    uint32_t pid;
    struct recording recording;
    struct module_map module_map;
    struct walker walker;
    struct runtimes set;
    VECTOR(struct snapshot) snapshots;
} runtime;

static struct {
    size_t edit_count, reader_count, read_count;
    struct edit edits[MOST_EDITS];
    struct reader {
        const void *code;
        uint32_t reads;
    } readers[UINT8_MAX + 1];
    uint64_t earlier[UINT8_MAX + 1]; // the addresses of the last reads
} spoiler;

static void place_edit(struct edit *edit, uint64_t address, const uint8_t *bytes, size_t size)
{
    size_t offset = edit->offset % size;
    uint64_t old = 0;
    memcpy(&old, bytes + offset, MIN(edit->size, size - offset));
    edit->address = address + offset;
    if (edit->operation == ADD)
        edit->value += old;
    else if (edit->operation == POINT_AT_ITSELF)
        edit->value = edit->address - (uint8_t)edit->value;
    else if (edit->operation == REPEAT_EARLIER)
        edit->value = spoiler.earlier[(uint8_t)(spoiler.read_count - edit->value)] - (uint8_t)(edit->value >> 8);
}

static void spoil(const void *code, uint64_t address, void *into, size_t size)
{
    size_t number = 0;
    while (number < spoiler.reader_count && spoiler.readers[number].code != code)
        number++;
    if (!size || number == COUNT_OF(spoiler.readers))
        return;
    spoiler.reader_count = MAX(spoiler.reader_count, number + 1);
    spoiler.readers[number].code = code;
    uint32_t read = spoiler.readers[number].reads++;
    spoiler.earlier[(uint8_t)++spoiler.read_count] = address;
    for (struct edit *edit = spoiler.edits; edit < spoiler.edits + spoiler.edit_count; edit++) {
        if (!edit->address && edit->operation != SET_ON_STACK && edit->reader == number && edit->read == read)
            place_edit(edit, address, into, size);
        for (size_t i = 0; edit->address && i < edit->size; i++)
            if (edit->address + i - address < size)
                ((uint8_t *)into)[edit->address + i - address] = (uint8_t)(edit->value >> 8 * i);
    }
}

// The linker puts the second of each pair in place of the first.
#define WRAP(name) __typeof__(name) real_##name __asm__("__real_" #name), spoilt_##name __asm__("__wrap_" #name)
WRAP(remote_read);
WRAP(remote_read_afresh);
WRAP(remote_number);
WRAP(remote_read_buffer);

bool spoilt_remote_read(const struct remote *remote, uint64_t address, void *into, size_t size)
{
    bool is_read = real_remote_read(remote, address, into, size);
    spoil(__builtin_return_address(0), address, into, is_read ? size : 0);
    return is_read;
}

bool spoilt_remote_read_afresh(const struct remote *remote, uint64_t address, void *into, size_t size)
{
    bool is_read = real_remote_read_afresh(remote, address, into, size);
    spoil(__builtin_return_address(0), address, into, is_read ? size : 0);
    return is_read;
}

uint64_t spoilt_remote_number(const struct remote *remote, uint64_t address, size_t size)
{
    uint64_t number = real_remote_number(remote, address, size);
    spoil(__builtin_return_address(0), address, &number, MIN(size, sizeof number));
    return number;
}

bool spoilt_remote_read_buffer(const struct remote *remote, uint64_t address, size_t size, byte_buffer *buffer)
{
    bool is_read = real_remote_read_buffer(remote, address, size, buffer);
    spoil(__builtin_return_address(0), address, buffer->items, buffer->count);
    return is_read;
}

// Returns once the script has printed anything.
static void start_runtime(const char *script)
{
    int output[2];
    pid_t child = pipe2(output, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(output[1], STDOUT_FILENO);
        _exit(execl("/bin/sh", "sh", script, NULL));
    }
    if (child < 0 || close(output[1]) != 0 || read(output[0], &(char){0}, 1) != 1)
        abort();
    runtime.pid = (uint32_t)child;
}

static void take_snapshots(struct tracer *tracer, bool of_sleepers)
{
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", runtime.pid);
    for_each (tid, &threads) {
        struct snapshot snapshot = {.tid = *tid};
        if ((!of_sleepers && thread_state(runtime.pid, *tid) != 'R') ||
            tracer_stop(tracer, runtime.pid, *tid, snapshot.registers) != STOP_MADE)
            continue;
        snapshot.thread_pointer = tracer->thread_pointer;
        read_process_memory(&snapshot.copy, *tid, snapshot.registers[SAMPLED_STACK_POINTER], COPY_SIZE);
        tracer_release(tracer, *tid);
        vector_push(&runtime.snapshots, snapshot);
    }
}

static void describe_process(void)
{
    static struct search_options no_options;
    static struct search_context search = {.options = &no_options, .same_kernel = true, .while_recording = true};
    struct recording *recording = &runtime.recording;
    struct perf_event_attr attribute = heap_attribute(1); // Any event of the recorder's would do.
    perf_header_add_event(&recording->header, &attribute, &(number_vector){0});
    recording->header.architecture = "x86_64";
    module_map_init(&runtime.module_map, &recording->tasks, &search, &(struct build_id){0}, true);
    walker_init(&runtime.walker, &runtime.module_map, (struct walker_options){0});
    runtime.set.module_map = &runtime.module_map;

    AUTO_FREE byte_buffer records = {0};
    AUTO_FREE task_change_vector changes = {0};
    synthesize_process(&records, runtime.pid);
    struct record record;
    struct task_change change;
    for (struct chunk chunk = {.records = cursor_over(bytes_of(&records), false)};
         chunk_next_record(&chunk, &record);) {
        if (task_change_read(&recording->header, &record, &recording->tasks.strings, &change)) {
            tasks_apply(&recording->tasks, &change);
            vector_push(&changes, change);
        }
    }
    module_map_update(&runtime.module_map);
    runtimes_update(&runtime.set, &changes);
}

static void prepare(const char *script)
{
    start_runtime(script);
    sigset_t mask = block_all_signals();
    struct tracer tracer = {.own_child = runtime.pid};
    for (int round = 1; round <= ROUNDS && usleep(1000) == 0; round++)
        take_snapshots(&tracer, round == ROUNDS);
    tracer_finish(&tracer);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (kill((pid_t)runtime.pid, SIGSTOP) != 0 || waitpid((pid_t)runtime.pid, NULL, WUNTRACED) < 0)
        abort();
    describe_process();
}

// No trial may profit from what an earlier one has read, or suffer from it.
static void forget_last_trial(void)
{
    for_each (hosted, &runtime.set.fresh) {
        struct runtime_process *process = &(*hosted)->process;
        if (process->instance)
            process->binary->type->detach(process->instance);
        process->instance = NULL;
    }
    table_free(&runtime.set.namer.frames);
    string_table_free(&runtime.set.namer.strings);
    if (runtime.walker.resolver.locations.count > MOST_LOCATIONS) {
        walker_free(&runtime.walker);
        walker_init(&runtime.walker, &runtime.module_map, (struct walker_options){0});
    }
    memset(&spoiler, 0, sizeof spoiler);
}

static void unwind(const struct snapshot *snapshot)
{
    AUTO_FREE byte_buffer copy = {0}, capture = {0};
    put_bytes(&copy, snapshot->copy.items, snapshot->copy.count);
    for (const struct edit *edit = spoiler.edits; edit < spoiler.edits + spoiler.edit_count; edit++)
        if (edit->operation == SET_ON_STACK && (edit->offset + 1U) * sizeof edit->value <= copy.count)
            memcpy(copy.items + edit->offset * sizeof edit->value, &edit->value, edit->size);
    struct bytes registers = {(const uint8_t *)snapshot->registers, sizeof snapshot->registers};
    struct stack_sample sample = {
        .pid = runtime.pid,
        .tid = snapshot->tid,
        .moment = 1,
        .user_leaf = snapshot->registers[SAMPLED_PROGRAM_COUNTER],
        .architecture = own_architecture(),
        .register_mask = own_architecture()->usual_register_mask,
        .registers = cursor_over(registers, false),
        .has_copy = true,
        .copy = cursor_over(bytes_of(&copy), false),
        .foreign = runtimes_select(&runtime.set, runtime.pid, snapshot->tid, UINT64_MAX - 1),
    };
    const struct stack *stack = walker_walk(&runtime.walker, &sample);
    const struct runtime_process *interpreter = runtimes_selected_interpreter(&runtime.set);
    if (!interpreter)
        return;
    const struct runtime_type *type = interpreter->binary->type;
    type->capture(interpreter->instance, snapshot->thread_pointer, &capture);
    type->merge(interpreter->instance, bytes_of(&capture), (struct runtime_stack){&stack->unwound, stack->end});
}

void try_runtime_memory(const struct trial *trial)
{
    if (!runtime.pid)
        prepare(trial->input);
    forget_last_trial();
    struct cursor bytes = cursor_over(trial->data, false);
    size_t first = read_u16(&bytes);
    while (cursor_left(&bytes) && spoiler.edit_count < MOST_EDITS) {
        struct edit *edit = &spoiler.edits[spoiler.edit_count++];
        edit->reader = read_u8(&bytes);
        edit->operation = read_u8(&bytes) % OPERATION_COUNT;
        edit->size = (uint8_t)(1 << read_u8(&bytes) % 4);
        edit->read = read_u16(&bytes);
        edit->offset = read_u16(&bytes);
        edit->value = read_u64(&bytes);
    }
    for (size_t i = first; i < first + SAMPLES_PER_TRIAL; i++)
        unwind(&runtime.snapshots.items[i % runtime.snapshots.count]);
    // Frames that a runtime's reader has named are this way's profile.
    profiles_written += runtime.set.namer.frames.count > 1;
}
