#include "record/deep_stacks.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/system.h"

#include <unistd.h>

enum { WINDOW_SIZE = 16 << 10, MOST_SEEN_FRAMES = 1 << 18, TIME_DIVISOR = 8, SAMPLED_RCX = 2 };

// After n looks, this many times n² samples may rely on a frame. A caller that they have missed is then rare.
enum { USES_PER_LOOK = 8 };

#define MOST_CREDIT ((int64_t)(50 * NANOSECONDS_PER_MILLISECOND))
#define HASTE_LASTS (500 * NANOSECONDS_PER_MILLISECOND)

// The state of one deep_stacks_walk().
struct deep_walk {
    struct stack_reader reader;
    struct deep_stacks *deep;
    struct walker *walker;
    const struct stack_sample *sample;
    uint32_t thread;
    int memory;
    uint64_t window_address;
    size_t frames_in_copy; // 0 until the walk leaves the copy
    // The outermost frame that the copy shows, with the address of its code. A runtime's frames get other addresses.
    struct unwound_frame cut;
    // The frame whose callers need evidence. For a sample of time it is the outermost one in the copy. Other events can
    // happen mostly where little time is spent, so for them it is the innermost.
    bool samples_time;
    size_t vouched_index;
    struct activation vouched;
};

static bool load_word(struct stack_reader *reader, uint64_t address, size_t size, uint64_t *value)
{
    struct deep_walk *walk = (struct deep_walk *)reader;
    byte_buffer *window = &walk->deep->window;
    if (!walk->frames_in_copy) {
        const unwound_vector *unwound = &walk->walker->stack.unwound;
        walk->frames_in_copy = unwound->count;
        walk->cut = unwound->count ? *vector_last(unwound) : (struct unwound_frame){0};
        walk->memory = open_process_memory(walk->sample->tid);
    }
    if (window->count < size || address - walk->window_address > window->count - size) {
        window->count = 0;
        vector_reserve(window, WINDOW_SIZE);
        walk->window_address = address / 64 * 64; // The registers that a frame saves lie just below its return address.
        ssize_t got = pread(walk->memory, window->items, WINDOW_SIZE, (off_t)walk->window_address);
        window->count = (size_t)MAX(got, 0);
    }
    struct cursor cursor = cursor_at(bytes_of(window), address - walk->window_address, false);
    *value = read_sized(&cursor, size);
    return !cursor.failed;
}

static void walk_with_memory(struct deep_walk *walk, struct stack_sample sample, struct deep_frames *result)
{
    walk->deep->window.count = 0;
    sample.beyond_copy = &walk->reader;
    const struct stack *stack = walker_walk(walk->walker, &sample);
    result->frames.count = 0;
    // A coroutine's stack need not end as complete here. Its names will tell that it is.
    result->end = stack->end;
    if (walk->frames_in_copy && (stack->end == STACK_COMPLETE || stack->unwound.count > walk->frames_in_copy))
        vector_append(&result->frames, stack->unwound.items, stack->unwound.count);
}

static uint64_t add_to_hash(uint64_t hash, const struct unwound_frame *frame)
{
    return XXH3_64bits_withSeed(frame, sizeof *frame, hash);
}

// Describes one of the frames that the walker has just unwound.
static struct activation activation_at(const struct deep_walk *walk, size_t index)
{
    const struct walker *walker = walk->walker;
    struct location location =
        walker->resolver.locations.items[walker->stack.locations.items[walker->stack.kernel_depth + index]];
    struct frame_description description;
    // Code without CFI has no known start, so its binary and its place on the stack must tell it apart.
    if (location.kind == LOCATION_BINARY)
        location.address = binary_find_frame(walker->resolver.module_map->binaries.items[location.source],
                                             location.address, &description)
                               ? description.start
                               : 0;
    return (struct activation){
        index + 1 < walker->stack.unwound.count ? walker->stack.unwound.items[index + 1].stack_pointer : 0,
        XXH3_64bits(&location, sizeof location), walk->thread};
}

static uint64_t hash_callers(const struct deep_walk *walk)
{
    uint64_t callers = 1;
    for (size_t i = walk->deep->read.frames.count; i-- > walk->vouched_index + 1;)
        callers = add_to_hash(callers, &walk->deep->read.frames.items[i]);
    return callers;
}

static void remember(struct deep_stacks *deep, const struct activation *activation, uint64_t callers,
                     uint64_t valid_from)
{
    if (deep->seen.count > MOST_SEEN_FRAMES)
        table_free(&deep->seen);
    struct seen_frame *seen = table_entry(&deep->seen, activation);
    seen->is_disputed |= seen->callers && seen->callers != callers;
    seen->valid_from = seen->callers ? MIN(seen->valid_from, valid_from) : valid_from;
    seen->callers = callers;
    seen->looks++;
}

static void remember_stop(struct deep_walk *walk)
{
    struct deep_stacks *deep = walk->deep;
    uint64_t callers = 1;
    deep->stopped_activations.count = 0;
    for (size_t i = deep->stopped.frames.count; i-- > 0;
         callers = add_to_hash(callers, &deep->stopped.frames.items[i])) {
        vector_push(&deep->stopped_activations, activation_at(walk, i));
        remember(deep, vector_last(&deep->stopped_activations), callers, 0);
    }
}

static bool rely_on_read(const struct deep_walk *walk)
{
    uint32_t entry = table_find(&walk->deep->seen, &walk->vouched);
    struct seen_frame *seen = entry == NONE ? NULL : &walk->deep->seen.items[entry];
    if (!seen || seen->is_disputed || seen->callers != hash_callers(walk) || seen->valid_from > walk->sample->time ||
        seen->uses >= (uint64_t)USES_PER_LOOK * seen->looks * seen->looks)
        return false;
    seen->uses++;
    return true;
}

// Whether the thread's memory still matches the copy between two stack addresses.
static bool copy_is_current(struct deep_walk *walk, uint64_t from, uint64_t to)
{
    uint64_t start = walk->deep->read.frames.items[0].stack_pointer, live;
    struct cursor copy = walk->sample->copy;
    cursor_skip(&copy, from - start);
    for (uint64_t address = from; address < to; address += sizeof live)
        if (!load_word(&walk->reader, address, sizeof live, &live) || live != read_u64(&copy) || copy.failed)
            return false;
    return true;
}

// Whether the thread's memory still has the return address that leads to the cut frame.
static bool return_address_is_current(struct deep_walk *walk)
{
    const struct unwound_frame *cut = &walk->cut, *frames = walk->deep->read.frames.items;
    uint64_t start = frames[0].stack_pointer, word = sizeof word;
    if (walk->frames_in_copy < 2 || cut->stack_pointer - start > cursor_left(&walk->sample->copy))
        return false;
    uint64_t lowest = MAX(frames[walk->frames_in_copy - 2].stack_pointer, start);
    for (uint64_t address = cut->stack_pointer - word; address >= lowest; address -= word) {
        struct cursor copy = walk->sample->copy;
        cursor_skip(&copy, address - start);
        if (read_u64(&copy) == cut->address + 1)
            return copy_is_current(walk, address, address + word);
    }
    return false;
}

// Returns false if the thread cannot be stopped at all.
static bool look_while_stopped(struct deep_walk *walk)
{
    struct deep_stacks *deep = walk->deep;
    struct stack_sample stopped = *walk->sample;
    if (!deep->tracer)
        return false;
    if ((deep->stopped_thread == stopped.tid && deep->stopped_at > stopped.time) || deep->credit <= 0)
        return true;
    uint64_t registers[SAMPLED_REGISTERS], used_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    enum stop_result result =
        stopped.architecture->word_size == sizeof(uint64_t) && cursor_left(&stopped.registers) == sizeof registers
            ? tracer_stop(deep->tracer, stopped.pid, stopped.tid, registers)
            : STOP_FOREIGN;
    if (result != STOP_MADE)
        return result == STOP_MISSED;
    stopped.moment = stopped.time = deep->stopped_at = clock_now(CLOCK_MONOTONIC);
    deep->stopped_thread = stopped.tid;
    stopped.registers = cursor_over((struct bytes){(const uint8_t *)registers, sizeof registers}, false);
    stopped.kernel_leaf = 0;
    stopped.caller_source = CALLERS_NONE;
    stopped.other_stack = (struct stack_copy){0};
    stopped.user_leaf = registers[SAMPLED_PROGRAM_COUNTER];
    stopped.copy = cursor_over((struct bytes){0}, false);
    walk_with_memory(walk, stopped, &deep->stopped);
    tracer_release(deep->tracer, stopped.tid);
    // A thread that was in a system call, which leaves its return address in rcx, may only just have been woken.
    if (registers[SAMPLED_RCX] == stopped.user_leaf)
        deep->stopped.frames.count = 0;
    remember_stop(walk);
    deep->credit -= (int64_t)(clock_now(CLOCK_THREAD_CPUTIME_ID) - used_before);
    return true;
}

// The kernel's frames of a sample belong on top of its own user frames only.
static bool stop_can_stand_in(const struct deep_walk *walk)
{
    const struct deep_stacks *deep = walk->deep;
    const unwound_vector *stopped = &deep->stopped.frames;
    if (!walk->samples_time || deep->stopped_thread != walk->sample->tid ||
        deep->stopped_at - walk->sample->time > LATEST_STOP)
        return false;
    if (walk->sample->kernel_leaf)
        return stopped->count >= walk->frames_in_copy &&
               memcmp(stopped->items, deep->read.frames.items, walk->frames_in_copy * sizeof *stopped->items) == 0;
    for_each (activation, &deep->stopped_activations)
        if (memcmp(activation, &walk->vouched, sizeof *activation) == 0)
            return true;
    return false;
}

// Returns the frames that the sample is to have, or NULL if there is no evidence for any past the copy.
static const struct deep_frames *find_whole_stack(struct deep_walk *walk)
{
    struct deep_stacks *deep = walk->deep;
    if (!deep->read.frames.count)
        return NULL;
    walk->vouched_index = walk->samples_time ? walk->frames_in_copy - 1 : 0;
    walk->vouched = activation_at(walk, walk->vouched_index);
    if (rely_on_read(walk))
        return &deep->read;
    struct blocked_state blocked;
    uint64_t own = deep->read.frames.items[0].stack_pointer;
    if (read_blocked_state(&blocked, walk->sample->pid, walk->sample->tid)) {
        // A thread that has not touched its stack since the sample is where the sample found it.
        if (blocked.stack_pointer == own && copy_is_current(walk, own, own + cursor_left(&walk->sample->copy)))
            return &deep->read;
    } else if (!look_while_stopped(walk) && return_address_is_current(walk)) {
        // Without a stop, two reads that agree must lie on either side of the sample.
        remember(deep, &walk->vouched, hash_callers(walk), clock_now(CLOCK_MONOTONIC));
    }
    return rely_on_read(walk) ? &deep->read : stop_can_stand_in(walk) ? &deep->stopped : NULL;
}

struct deep_result deep_stacks_walk(struct deep_stacks *deep, struct walker *walker, const struct stack_sample *sample,
                                    bool samples_time, bool has_capture)
{
    struct deep_walk walk = {{load_word}, deep, walker, sample, .memory = -1, .samples_time = samples_time};
    walk_with_memory(&walk, *sample, &deep->read);
    if (!walk.frames_in_copy)
        return (struct deep_result){&walker->stack.unwound, walker->stack.end, false};
    // A thread that waits to have its whole stack read needs no witness.
    if (sample->holds_still && !cursor_left(&sample->copy) && deep->read.frames.count) {
        close(walk.memory);
        return (struct deep_result){&deep->read.frames, deep->read.end, false};
    }
    walk.thread = tasks_comm_at(walker->resolver.module_map->tasks, sample->tid, sample->time);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    deep->credit = MIN(deep->credit + (int64_t)((now - deep->last_use) / TIME_DIVISOR), MOST_CREDIT);
    deep->last_use = now;
    deep->count++;
    const struct deep_frames *whole = find_whole_stack(&walk);
    if (walk.memory >= 0)
        close(walk.memory);
    if (whole && !(has_capture && whole == &deep->stopped))
        return (struct deep_result){&whole->frames, whole->end, whole == &deep->stopped};
    const struct stack *stack = walker_walk(walker, sample);
    return (struct deep_result){&stack->unwound, stack->end, false};
}

bool deep_stacks_are_in_use(const struct deep_stacks *deep, uint64_t now)
{
    return deep->last_use && now < deep->last_use + HASTE_LASTS;
}

void deep_stacks_free(struct deep_stacks *deep)
{
    table_free(&deep->seen);
    vector_free(&deep->stopped.frames);
    vector_free(&deep->stopped_activations);
    vector_free(&deep->read.frames);
    vector_free(&deep->window);
}
