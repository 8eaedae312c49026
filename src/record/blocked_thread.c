#include "record/blocked_thread.h"

#include "base/system.h"

#include <errno.h>

// During a system call this holds -ENOSYS. With 0, a thread that waits in vfork would pass for the new one.
enum { RESULT_REGISTER = 0 };

// The kernel shows only the stack pointer and the program counter. If the thread's last sample agrees in those, it has
// the other registers. Otherwise they stay 0, so a stack that needs one before a frame has restored it is cut there.
bool blocked_thread_sample(struct record_pipeline *pipeline, const struct written_event *event, uint32_t pid,
                           uint32_t tid, uint64_t time, bool must_be_complete)
{
    struct stack_sample sample = {.pid = pid, .tid = tid, .time = time, .holds_still = true};
    struct blocked_state blocked;
    uint64_t registers[MOST_SAMPLED_REGISTERS];
    size_t count = 0;
    if (!read_blocked_state(&blocked, pid, tid))
        return false;
    sample.user_leaf = blocked.program_counter;
    const uint64_t *last = last_registers_of(&pipeline->last_registers, tid);
    for (uint64_t mask = event->attribute.sample_regs_user; mask; mask &= mask - 1) {
        uint8_t number = pipeline->architecture->registers[__builtin_ctzll(mask)];
        registers[count++] = number == pipeline->architecture->stack_pointer     ? blocked.stack_pointer
                             : number == pipeline->architecture->program_counter ? sample.user_leaf
                             : number == RESULT_REGISTER                         ? (uint64_t)-ENOSYS
                                                                                 : 0;
        bool is_known =
            number == pipeline->architecture->stack_pointer || number == pipeline->architecture->program_counter;
        if (last && is_known && last[count - 1] != registers[count - 1])
            last = NULL;
    }
    if (last)
        memcpy(registers, last, count * sizeof *registers);
    AUTO_FREE byte_buffer stack = {0};
    read_process_memory(&stack, tid, blocked.stack_pointer, pipeline_stack_room(event));
    sample.registers = cursor_over((struct bytes){(const uint8_t *)registers, count * sizeof *registers}, false);
    sample.copy = cursor_over((struct bytes){stack.items, stack.count / 8 * 8}, false);
    if (must_be_complete && !pipeline_stack_is_complete(pipeline, event, sample))
        return false;
    pipeline_add_stack(pipeline, event, sample, 1);
    return true;
}
