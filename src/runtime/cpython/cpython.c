#include "runtime/cpython/cpython.h"

#include "base/clock.h"
#include "runtime/cpython/code_cache.h"
#include "runtime/cpython/evaluator.h"
#include "runtime/cpython/remote_capture.h"
#include "runtime/cpython/versions.h"

// A call of the evaluator that has yet to link its frame is at most this far from the leaf.
enum { MOST_FRAMES_IN_PROLOGUE = 2 };

enum { MOST_KNOWN_THREADS = 1 << 16 };

// What the processes of one binary share.
struct cpython_binary {
    struct cpython_target target; // with the ELF file's addresses
    struct cpython_evaluator evaluator;
    struct cpython_code_cache codes;
    unwound_vector mixed; // the last merge's result
};

struct cpython_instance {
    struct runtime_process *process;
    struct cpython_binary *binary;
    struct cpython_target target;
    TABLE(struct cpython_thread) threads;
};

// The state of one merge. Both lists of frames are consumed from the innermost on.
struct merge {
    const struct cpython_instance *instance;
    const unwound_vector *native;
    size_t next_native;
    struct cursor captured;
    unwound_vector *mixed;
};

static bool detect(struct runtime_binary *found)
{
    struct cpython_target target = {0};
    if (!cpython_identify(found, &target))
        return false;
    struct cpython_binary *binary = found->layout = allocate(1, sizeof *binary);
    binary->target = target;
    binary->target.salt = (uint32_t)clock_now(CLOCK_MONOTONIC);
    if (!found->problem && !cpython_evaluator_find(&binary->evaluator, found->binary))
        found->problem = "it does not export its evaluator";
    return true;
}

static void free_layout(void *layout)
{
    struct cpython_binary *binary = layout;
    cpython_code_cache_free(&binary->codes);
    vector_free(&binary->evaluator.parts);
    vector_free(&binary->mixed);
    free(binary);
}

static void *attach(struct runtime_process *process)
{
    struct cpython_binary *binary = process->binary->layout;
    struct cpython_instance *instance = allocate(1, sizeof *instance);
    *instance = (struct cpython_instance){process, binary, .target = binary->target};
    instance->target.runtime += process->bias;
    instance->target.code_type += process->bias;
    return instance;
}

static void detach(void *state)
{
    struct cpython_instance *instance = state;
    table_free(&instance->threads);
    free(instance);
}

static struct bytes describe(void *state)
{
    const struct cpython_instance *instance = state;
    return (struct bytes){(const uint8_t *)&instance->target, sizeof instance->target};
}

static void learn(void *state, struct bytes record)
{
    const struct cpython_instance *instance = state;
    cpython_code_cache_add(&instance->binary->codes, instance->process->pid, record);
}

static struct cpython_frame read_frame(struct cursor *captured)
{
    struct cpython_frame frame;
    read_into(captured, &frame, sizeof frame);
    return frame;
}

static void capture(void *state, uint64_t thread_pointer, byte_buffer *record)
{
    struct cpython_instance *instance = state;
    if (instance->threads.count > MOST_KNOWN_THREADS)
        table_free(&instance->threads);
    cpython_capture_stack(&instance->target, &instance->process->memory,
                          table_entry(&instance->threads, &thread_pointer), record);
    // A module's code is freed as soon as it has run, so new code is read while the thread holds still.
    struct cursor frames = cursor_at(bytes_of(record), offsetof(struct cpython_stack_record, frames), false);
    while (cursor_left(&frames)) {
        struct cpython_frame frame = read_frame(&frames);
        if (frame.offset != CPYTHON_ENTRY_MARK)
            cpython_code_cache_name(&instance->binary->codes, instance->process, &instance->target, frame);
    }
}

static bool is_evaluator(const struct merge *merge, size_t index)
{
    const struct cpython_instance *instance = merge->instance;
    return cpython_evaluator_holds(&instance->binary->evaluator,
                                   merge->native->items[index].address - instance->process->bias);
}

// Returns the index of the next native frame that is the evaluator's, or the number of frames.
static size_t next_evaluator(const struct merge *merge, size_t from)
{
    while (from < merge->native->count && !is_evaluator(merge, from))
        from++;
    return from;
}

static size_t count_evaluators(const struct merge *merge)
{
    size_t count = 0;
    for (size_t i = merge->next_native; i < merge->native->count; i++)
        count += is_evaluator(merge, i);
    return count;
}

// Passes on the native frames up to the one at `last`, or all that are left.
static void add_native_frames(struct merge *merge, size_t last)
{
    for (; merge->next_native <= last && merge->next_native < merge->native->count; merge->next_native++)
        vector_push(merge->mixed, merge->native->items[merge->next_native]);
}

// A Python frame becomes the caller of the evaluator that runs it, so a sample's leaf stays its real instruction.
static void add_python_frame(struct merge *merge, struct cpython_frame frame)
{
    const struct cpython_instance *instance = merge->instance;
    uint64_t address = cpython_code_cache_name(&instance->binary->codes, instance->process, &instance->target, frame);
    if (address)
        vector_push(merge->mixed, (struct unwound_frame){address, 0});
}

// Until 3.10, each call of the evaluator runs one frame. The innermost call may be too young or too old to have one.
static bool merge_by_count(struct merge *merge, bool is_whole)
{
    size_t frames = cursor_left(&merge->captured) / sizeof(struct cpython_frame), evaluators = count_evaluators(merge);
    if (is_whole && frames && evaluators == frames + 1)
        add_native_frames(merge, next_evaluator(merge, 0));
    while (cursor_left(&merge->captured)) {
        add_native_frames(merge, next_evaluator(merge, merge->next_native));
        add_python_frame(merge, read_frame(&merge->captured));
    }
    return !is_whole || evaluators >= frames;
}

// Returns the index of the native frame whose part of the stack holds the address, or the number of frames.
static size_t find_native_frame(const struct merge *merge, uint64_t address)
{
    const struct unwound_frame *frames = merge->native->items;
    for (size_t i = merge->next_native; i + 1 < merge->native->count; i++)
        if (frames[i].stack_pointer <= address && address < frames[i + 1].stack_pointer)
            return i;
    return merge->native->count;
}

// From 3.11 on, an entry mark follows the frames that one call of the evaluator runs, and lies in that call's frame.
static bool merge_by_marks(struct merge *merge, bool is_whole)
{
    while (cursor_left(&merge->captured)) {
        struct cursor ahead = merge->captured;
        struct cpython_frame mark = read_frame(&ahead);
        while (mark.offset != CPYTHON_ENTRY_MARK && cursor_left(&ahead))
            mark = read_frame(&ahead);
        // The last frames of a capture that was too deep have no mark.
        size_t evaluator = mark.offset == CPYTHON_ENTRY_MARK ? find_native_frame(merge, mark.code)
                                                             : next_evaluator(merge, merge->next_native);
        if (evaluator < merge->native->count ? !is_evaluator(merge, evaluator) : is_whole)
            return false;
        add_native_frames(merge, evaluator);
        while (merge->captured.next < ahead.next) {
            struct cpython_frame frame = read_frame(&merge->captured);
            if (frame.offset != CPYTHON_ENTRY_MARK)
                add_python_frame(merge, frame);
        }
    }
    return true;
}

// Each call of the evaluator gets one unnamed frame. The stack ends at the outermost, so that it counts as broken.
static struct runtime_stack mark_as_unread(struct merge *merge, struct runtime_stack native)
{
    merge->next_native = merge->mixed->count = 0;
    for (size_t evaluator; (evaluator = next_evaluator(merge, merge->next_native)) < merge->native->count;) {
        add_native_frames(merge, evaluator);
        vector_push(merge->mixed,
                    (struct unwound_frame){runtime_frame(merge->instance->process, (struct runtime_name){0}), 0});
    }
    return merge->mixed->count ? (struct runtime_stack){merge->mixed, STACK_BROKEN_UNWIND} : native;
}

static struct runtime_stack merge_stacks(void *state, struct bytes record, struct runtime_stack native)
{
    const struct cpython_instance *instance = state;
    struct cursor cursor = cursor_at(record, offsetof(struct cpython_stack_record, end), false);
    uint16_t end = read_u16(&cursor), count = read_u16(&cursor);
    struct merge merge = {instance, native.frames, 0, read_part(&cursor, count * sizeof(struct cpython_frame)),
                          &instance->binary->mixed};
    merge.mixed->count = 0;
    bool is_whole = native.end == STACK_COMPLETE && end == CPYTHON_COMPLETE;
    if (cursor.failed || end == CPYTHON_FAILED || !native.frames->count ||
        !(instance->target.layout.minor <= 10 ? merge_by_count : merge_by_marks)(&merge, is_whole))
        return mark_as_unread(&merge, native);
    if (end == CPYTHON_TOO_DEEP) // A larger stack copy would not help.
        return (struct runtime_stack){merge.mixed, STACK_BROKEN_UNWIND};
    // A greenlet begins here. The native stack goes on into the calls that once started it.
    if (count_evaluators(&merge) > (!count && next_evaluator(&merge, 0) <= MOST_FRAMES_IN_PROLOGUE))
        return count ? (struct runtime_stack){merge.mixed, STACK_COMPLETE} : mark_as_unread(&merge, native);
    add_native_frames(&merge, SIZE_MAX);
    return (struct runtime_stack){merge.mixed, native.end};
}

const struct runtime_type cpython_runtime = {
    .perf_map_switch = "-X perf, under 3.12 or later",
    .patience = 50 * NANOSECONDS_PER_MILLISECOND,
    .has_plumbing = true,
    .detect = detect,
    .free_layout = free_layout,
    .attach = attach,
    .detach = detach,
    .capture = capture,
    .describe = describe,
    .learn = learn,
    .merge = merge_stacks,
};
