#include "record/interpreter_stops.h"

#include "base/clock.h"
#include "base/system.h"

#include <unistd.h>

enum { LARGEST_COPY = 1 << 20 };

// A stop that comes later than this says too little about the moment of the sample.
#define LATEST_STOP (30 * NANOSECONDS_PER_MILLISECOND)

void interpreter_stop_read(struct interpreter_stop *stop, const struct tracer *tracer,
                           const struct runtime_process *interpreter, uint32_t tid, const uint64_t *registers)
{
    stop->tid = tid;
    stop->time = clock_now(CLOCK_MONOTONIC);
    stop->was_waiting = tracer->place == STOPPED_IN_WAIT;
    memcpy(stop->registers, registers, sizeof stop->registers);
    // The first thread's stack ends with its mapping, and any other's ends below its thread pointer.
    uint64_t stack_pointer = registers[SAMPLED_STACK_POINTER];
    stop->copy.count = stop->capture.count = 0;
    vector_reserve(&stop->copy, LARGEST_COPY);
    ssize_t size = pread(interpreter->memory.descriptor, stop->copy.items,
                         MIN(tracer->thread_pointer - stack_pointer, LARGEST_COPY), (off_t)stack_pointer);
    stop->copy.count = (size_t)MAX(size, 0);
    stop->copy_is_cut = size == LARGEST_COPY;
    remote_cache_forget(interpreter->memory.cache);
    interpreter->binary->type->capture(interpreter->instance, tracer->thread_pointer, &stop->capture);
}

static bool is_at_same_place(const struct interpreter_stop *stop, const struct stack_sample *sample)
{
    uint64_t registers[SAMPLED_REGISTERS];
    memcpy(registers, sample->registers.next, sizeof registers);
    return registers[SAMPLED_STACK_POINTER] == stop->registers[SAMPLED_STACK_POINTER] &&
           registers[SAMPLED_PROGRAM_COUNTER] == stop->registers[SAMPLED_PROGRAM_COUNTER];
}

enum stand_in interpreter_stop_stand_in(struct interpreter_stop *stop, struct tracer *tracer,
                                        const struct runtime_process *interpreter, struct stack_sample *sample,
                                        bool was_running)
{
    if (!tracer || interpreter->memory.descriptor < 0)
        return STAND_IN_REFUSED;
    if (cursor_left(&sample->registers) != sizeof stop->registers)
        return STAND_IN_MISSED;
    if (stop->tid != sample->tid || stop->time < sample->time) {
        // A thread that has gone to sleep is left to sleep.
        if (was_running && thread_state(sample->pid, sample->tid) != 'R')
            return STAND_IN_MISSED;
        uint64_t registers[SAMPLED_REGISTERS];
        enum stop_result result = tracer_stop(tracer, sample->pid, sample->tid, registers);
        if (result != STOP_MADE)
            return result == STOP_MISSED ? STAND_IN_MISSED : STAND_IN_REFUSED;
        interpreter_stop_read(stop, tracer, interpreter, sample->tid, registers);
        tracer_release(tracer, sample->tid);
    }
    // The kernel's frames belong on top of the sample's own place only.
    bool may_move = was_running && !sample->kernel_leaf && !stop->was_waiting;
    if (stop->time - sample->time > LATEST_STOP || !(may_move || is_at_same_place(stop, sample)))
        return STAND_IN_MISSED;
    sample->user_leaf = stop->registers[SAMPLED_PROGRAM_COUNTER];
    sample->registers = cursor_over((struct bytes){(const uint8_t *)stop->registers, sizeof stop->registers}, false);
    sample->copy = cursor_over(bytes_of(&stop->copy), false);
    sample->copy_is_cut = stop->copy_is_cut;
    return STAND_IN_MADE;
}

void interpreter_stop_free(struct interpreter_stop *stop)
{
    vector_free(&stop->copy);
    vector_free(&stop->capture);
}
