#include "runtime/cpython/remote_capture.h"

#include "runtime/cpython/capture.h"

static bool cpython_read(const struct cpython_walk *walk, void *into, uint32_t size, uint64_t address)
{
    return remote_read(walk->reader, address, into, size);
}

static void walk_to_end(struct cpython_walk *walk)
{
    struct cpython_frame added;
    for (size_t step = 0; step < CPYTHON_MOST_STEPS && cpython_walk_step(walk, &added) != CPYTHON_ENDED;)
        step++;
}

// A state that has been freed has no frames, unless its memory has become a new state, whose id then decides.
static bool walk_from_state(struct cpython_walk *walk, uint64_t state)
{
    cpython_walk_begin(walk);
    if (!state || cpython_word(walk, walk->interpreter + walk->target.layout.next_interpreter))
        return false;
    walk->next_thread = state;
    cpython_seek_thread(walk);
    if (!walk->is_in_thread)
        return false;
    walk_to_end(walk);
    return walk->stack.end != CPYTHON_FAILED && walk->stack.count;
}

void cpython_capture_stack(const struct cpython_target *target, const struct remote *memory,
                           struct cpython_thread *thread, byte_buffer *record)
{
    struct cpython_walk walk; // It is large, and only what the walk has written is used.
    walk.target = *target;
    walk.thread_pointer = thread->pointer;
    walk.reader = memory;
    walk.thread = 0;
    if (!walk_from_state(&walk, thread->state)) {
        cpython_walk_begin(&walk);
        walk_to_end(&walk);
    }
    thread->state = walk.stack.count ? walk.thread : 0;
    put_bytes(record, &walk.stack, cpython_stack_size(&walk));
}

// Either string may have been out of memory when the check was made.
static bool has_check(const struct cpython_walk *walk, uint32_t check)
{
    uint32_t rest = check ^ cpython_hash_of_fields(walk);
    uint32_t name = cpython_hash_of_string(walk, walk->target.layout.name);
    uint32_t file = cpython_hash_of_string(walk, walk->target.layout.file);
    return rest == (name ^ file) || rest == name || rest == file || rest == 0;
}

bool cpython_capture_code(const struct cpython_target *target, const struct remote *memory, struct cpython_frame frame,
                          byte_buffer *record)
{
    struct cpython_walk walk;
    walk.target = *target;
    walk.reader = memory;
    if (!cpython_load_code(&walk, frame.code) || !has_check(&walk, frame.check))
        return false;
    AUTO_FREE struct cpython_code_record *code = allocate(1, sizeof *code);
    size_t size = cpython_copy_code(&walk, frame, code);
    put_bytes(record, code, size);
    return size > 0;
}
