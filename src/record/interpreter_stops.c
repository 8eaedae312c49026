#include "record/interpreter_stops.h"

#include "base/clock.h"
#include "base/system.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { LARGEST_COPY = 1 << 20, LARGEST_CONTROL_BLOCK = 1024, CONTROL_BLOCK_ALIGNMENT = 64 };

bool interpreter_stop_is_worthwhile(const struct interpreter_stop *stop, uint32_t tid)
{
    return table_find(&stop->interpreting, &tid) != NONE;
}

void interpreter_stop_note_thread(struct interpreter_stop *stop, uint32_t tid)
{
    enum { MOST_THREADS = 1 << 16 }; // The list then starts afresh, which keeps memory flat.
    if (stop->interpreting.count > MOST_THREADS)
        table_free(&stop->interpreting);
    table_intern(&stop->interpreting, &tid);
}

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

static bool serves(const struct interpreter_stop *stop, const struct stack_sample *sample)
{
    return stop->tid == sample->tid && stop->time >= sample->time;
}

// Only a stop shows the register. But the kernel knows the thread's list of robust mutexes, which the C library keeps
// in the thread's control block; and by the ABI, that block begins with its own address. Returns 0 after a failure.
static uint64_t find_thread_pointer(const struct remote *memory, uint32_t tid)
{
    uint64_t list, size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 || list < LARGEST_CONTROL_BLOCK)
        return 0;
    for (uint64_t address = list; address > list - LARGEST_CONTROL_BLOCK; address -= sizeof address)
        if (address % CONTROL_BLOCK_ALIGNMENT == 0 && remote_word(memory, address) == address)
            return address;
    return 0;
}

struct bytes interpreter_stop_capture_own(struct interpreter_stop *stop, const struct runtime_process *interpreter,
                                          const struct stack_sample *sample)
{
    if (serves(stop, sample))
        return bytes_of(&stop->capture);
    stop->tid = 0;
    stop->capture.count = 0;
    remote_cache_forget(interpreter->memory.cache);
    uint64_t thread_pointer = find_thread_pointer(&interpreter->memory, sample->tid);
    if (thread_pointer)
        interpreter->binary->type->capture(interpreter->instance, thread_pointer, &stop->capture);
    // The thread may have woken meanwhile.
    struct blocked_state blocked;
    if (!read_blocked_state(&blocked, sample->pid, sample->tid) || blocked.program_counter != sample->user_leaf)
        stop->capture.count = 0;
    return bytes_of(&stop->capture);
}

static bool is_at_same_place(const struct interpreter_stop *stop, const struct stack_sample *sample)
{
    uint64_t registers[SAMPLED_REGISTERS];
    memcpy(registers, sample->registers.next, sizeof registers);
    return registers[SAMPLED_STACK_POINTER] == stop->registers[SAMPLED_STACK_POINTER] &&
           registers[SAMPLED_PROGRAM_COUNTER] == stop->registers[SAMPLED_PROGRAM_COUNTER];
}

enum stand_in interpreter_stop_stand_in(struct interpreter_stop *stop, struct tracer *tracer,
                                        const struct runtime_process *interpreter, struct stack_sample *sample)
{
    if (!tracer || interpreter->memory.descriptor < 0)
        return STAND_IN_REFUSED;
    if (cursor_left(&sample->registers) != sizeof stop->registers)
        return STAND_IN_MISSED;
    if (!serves(stop, sample)) {
        // A thread that has gone to sleep is left to sleep.
        if (thread_state(sample->pid, sample->tid) != 'R')
            return STAND_IN_MISSED;
        uint64_t registers[SAMPLED_REGISTERS];
        enum stop_result result = tracer_stop(tracer, sample->pid, sample->tid, registers);
        if (result != STOP_MADE)
            return result == STOP_MISSED ? STAND_IN_MISSED : STAND_IN_REFUSED;
        interpreter_stop_read(stop, tracer, interpreter, sample->tid, registers);
        tracer_release(tracer, sample->tid);
    }
    // The kernel's frames belong on top of the sample's own place only.
    bool may_move = !sample->kernel_leaf && !stop->was_waiting;
    if (stop->time - sample->time > LATEST_STOP || !(may_move || is_at_same_place(stop, sample)))
        return STAND_IN_MISSED;
    sample->caller_source = CALLERS_NONE;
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
    table_free(&stop->interpreting);
}
