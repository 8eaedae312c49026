#include "runtime/cpython/remote_capture.h"

#include "runtime/cpython/capture.h"

static bool cpython_read(const struct cpython_walk *walk, void *into, uint32_t size, uint64_t address)
{
    return remote_read(walk->reader, address, into, size);
}

void cpython_capture_stack(const struct cpython_target *target, const struct remote *memory, uint64_t thread_pointer,
                           byte_buffer *record)
{
    struct cpython_walk walk; // It is large, and only what the walk has written is used.
    walk.target = *target;
    walk.thread_pointer = thread_pointer;
    walk.reader = memory;
    cpython_walk_begin(&walk);
    struct cpython_frame added;
    for (size_t step = 0; step < CPYTHON_MOST_STEPS && cpython_walk_step(&walk, &added) != CPYTHON_ENDED;)
        step++;
    put_bytes(record, &walk.stack, cpython_stack_size(&walk));
}

bool cpython_capture_code(const struct cpython_target *target, const struct remote *memory, struct cpython_frame frame,
                          byte_buffer *record)
{
    struct cpython_walk walk;
    walk.target = *target;
    walk.reader = memory;
    if (!cpython_load_code(&walk, frame.code))
        return false;
    uint32_t hash = frame.check ^ cpython_check_of_fields(&walk);
    uint32_t name = cpython_hash_of_name(&walk), file = cpython_hash_of_file(&walk);
    if (hash != (name ^ file) && hash != name && hash != file && hash != 0)
        return false;
    AUTO_FREE struct cpython_code_record *code = allocate(1, sizeof *code);
    size_t size = cpython_copy_code(&walk, frame, code);
    put_bytes(record, code, size);
    return size > 0;
}
