#include "record/made_up.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/plan.h"

enum { SAMPLE_WITHOUT_STACK = 512 };

void end_with_trailer(byte_buffer *records, size_t start, uint32_t pid, uint32_t tid, uint64_t time)
{
    put_u32(records, pid);
    put_u32(records, tid);
    put_u64(records, time);
    put_zeros(records, 2 * sizeof(uint64_t)); // cpu, id
    end_record(records, start);
}

size_t stack_room(const struct written_event *event)
{
    return MIN(event->attribute.sample_stack_user, LARGEST_STACK_COPY - SAMPLE_WITHOUT_STACK);
}

void put_sample(byte_buffer *records, const struct written_event *event, const struct made_up_sample *sample)
{
    uint64_t fields = event->attribute.sample_type;
    size_t start = begin_record(records, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_u64(records, event->ids.items[0]);
    put_u64(records, sample->address);
    put_u32(records, sample->pid);
    put_u32(records, sample->tid);
    put_u64(records, sample->time);
    put_u64(records, 0); // cpu
    if (fields & PERF_SAMPLE_PERIOD)
        put_u64(records, sample->period);
    if (fields & PERF_SAMPLE_STACK_USER) {
        size_t size = sample->stack.size / 8 * 8;
        put_bytes(records, (uint64_t[]){0, PERF_SAMPLE_REGS_ABI_64}, 2 * sizeof(uint64_t)); // no callchain
        put_bytes(records, sample->registers,
                  (size_t)__builtin_popcountll(event->attribute.sample_regs_user) * sizeof(uint64_t));
        put_u64(records, stack_room(event));
        put_bytes(records, sample->stack.data, size);
        put_zeros(records, stack_room(event) - size);
        put_u64(records, size);
    } else {
        put_bytes(records, (uint64_t[]){2, (uint64_t)PERF_CONTEXT_USER, sample->address}, 3 * sizeof(uint64_t));
    }
    end_record(records, start);
}

void put_thread_map(byte_buffer *records, uint32_t pid)
{
    size_t start = begin_record(records, RECORD_THREAD_MAP, 0);
    put_bytes(records, (uint64_t[]){1, pid, 0, 0}, 4 * sizeof(uint64_t)); // one entry, with an empty name
    end_record(records, start);
}

void put_switch_out(byte_buffer *records, uint32_t pid, uint32_t tid, uint64_t time)
{
    end_with_trailer(records, begin_record(records, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT), pid, tid, time);
}

// Only the stack pointer and the program counter are known. The other registers stay 0, so a stack that needs one
// before a frame has restored it is cut there.
static void put_blocked_stack(byte_buffer *records, const struct written_event *event, struct made_up_sample sample)
{
    uint64_t stack_pointer, registers[64] = {0}, *next = registers;
    if (!read_blocked_registers(sample.pid, sample.tid, &stack_pointer, &sample.address))
        return;
    for (uint64_t mask = event->attribute.sample_regs_user; mask; mask &= mask - 1) {
        const struct architecture *architecture = own_architecture();
        uint8_t number = architecture->registers[__builtin_ctzll(mask)];
        *next++ = number == architecture->stack_pointer     ? stack_pointer
                  : number == architecture->program_counter ? sample.address
                                                            : 0;
    }
    byte_buffer stack = {0};
    read_process_memory(&stack, sample.tid, stack_pointer, stack_room(event));
    sample.registers = registers;
    sample.stack = bytes_of(&stack);
    put_sample(records, event, &sample);
    vector_free(&stack);
}

void put_blocked_threads(byte_buffer *records, const struct written_event *event, uint32_t pid)
{
    index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", pid);
    for_each (tid, &threads) {
        uint64_t time = clock_now(CLOCK_MONOTONIC); // first, so that a waking comes after it
        if (strchr("RZX", thread_state(pid, *tid)))
            continue;
        if (event)
            put_blocked_stack(records, event,
                              (struct made_up_sample){.pid = pid, .tid = *tid, .time = time, .period = 1});
        put_switch_out(records, pid, *tid, time);
    }
    vector_free(&threads);
}
