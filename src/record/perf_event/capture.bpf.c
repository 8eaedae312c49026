// The BPF program that runs on each sample of the recorder's events. It captures a Python thread's frames, or what the
// kernel's copy lacks of another's stack, into the ring that the sample is about to go to. bpf_capture.c loads it.
#include "runtime/cpython/capture.h"
#include "record/perf_event/other_stack.h"
#include "runtime/go/other_stack.h"
#include "runtime/process_key.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

// libbpf finds these members in the running kernel's types.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long start_code, end_code, start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct pt_regs {
    unsigned long sp;
};

struct task_struct {
    struct mm_struct *mm;
    struct thread_struct thread;
};
#pragma clang attribute pop

// The recorder is woken for this many samples of a new process, by when it has mapped its interpreter or has none.
enum { WAKING_SAMPLES = 6 };
enum { SENT_PAGES = 4, SENT_PER_PAGE = 8192 };
enum {
    SURELY_COPIED = 63 << 10,
    LARGEST_REST = (OTHER_STACK_MOST_RECORDS * OTHER_STACK_RECORD_PAGES - 1) * OTHER_STACK_PAGE
};

struct other_stack_record {
    struct other_stack_header header;
    uint8_t bytes[OTHER_STACK_RECORD_PAGES * OTHER_STACK_PAGE];
};

#define MAP(name, map_type, entries, key_type, value_type)                                                             \
    struct {                                                                                                           \
        __uint(type, map_type);                                                                                        \
        __uint(max_entries, entries);                                                                                  \
        __uint(key_size, sizeof(key_type));                                                                            \
        __uint(value_size, sizeof(value_type));                                                                        \
    } name SEC(".maps")

MAP(targets, BPF_MAP_TYPE_LRU_HASH, 4096, struct process_key, struct cpython_target);
MAP(strangers, BPF_MAP_TYPE_LRU_HASH, 4096, struct process_key, uint32_t); // how many samples each has had
MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct cpython_walk);
MAP(code_records, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct cpython_code_record);
// The hashes of the code objects that have been sent. Each CPU sends its own, so that a ring has them before their use.
MAP(sent, BPF_MAP_TYPE_PERCPU_ARRAY, SENT_PAGES, uint32_t, uint32_t[SENT_PER_PAGE]);
MAP(other_stacks, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct other_stack_record);
MAP(captures, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, uint32_t, uint32_t);
MAP(doorbells, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, uint32_t, uint32_t);

// The kernel offers its helpers only to programs that declare a licence that is compatible with its own.
char licence[] SEC("license") = "Dual MIT/GPL";

struct loop {
    void *event;
    struct cpython_walk *walk;
};

static __always_inline bool cpython_read(const struct cpython_walk *walk, void *into, uint32_t size, uint64_t address)
{
    (void)walk;
    return bpf_probe_read_user(into, size, (const void *)address) == 0; // NOLINT(performance-no-int-to-ptr)
}

// A module's code is freed as soon as it has run, so the recorder would be too late to read it.
static __always_inline void send_code_if_new(const struct loop *loop, struct cpython_frame frame)
{
    uint64_t hash = (frame.code + ((uint64_t)(frame.check + loop->walk->target.salt) << 32)) * CPYTHON_ODD;
    hash = (hash ^ hash >> 32) * CPYTHON_ODD;
    uint32_t *page = bpf_map_lookup_elem(&sent, &(uint32_t){(hash >> 48) / SENT_PER_PAGE % SENT_PAGES});
    uint32_t *slot = page ? &page[(hash >> 48) % SENT_PER_PAGE] : NULL, tag = (uint32_t)(hash >> 16);
    if (!slot || *slot == tag)
        return;
    struct cpython_code_record *record = bpf_map_lookup_elem(&code_records, &(uint32_t){0});
    uint64_t size = record ? cpython_copy_code(loop->walk, frame, record) : 0;
    if (size && bpf_perf_event_output(loop->event, &captures, BPF_F_CURRENT_CPU, record, size) == 0)
        *slot = tag;
}

static long take_step(uint32_t index, struct loop *loop)
{
    (void)index;
    struct cpython_frame added;
    enum cpython_step step = cpython_walk_step(loop->walk, &added);
    if (step == CPYTHON_ADDED_FRAME)
        send_code_if_new(loop, added);
    return (long)cpython_at_most(step == CPYTHON_ENDED, 1);
}

static __always_inline uint64_t go_word(uint64_t address)
{
    return cpython_word(NULL, address);
}

// Returns where the kernel's copy of a stack will stop. A large frame may span a page that was never touched.
static __always_inline uint64_t find_end_of_copy(struct stack_range stack)
{
    uint64_t end = stack.end - stack.start < SURELY_COPIED ? stack.end : stack.start + SURELY_COPIED;
    uint64_t page = stack.start / OTHER_STACK_PAGE * OTHER_STACK_PAGE;
    for (int i = 0; i <= SURELY_COPIED / OTHER_STACK_PAGE + 1 && page < end; i++, page += OTHER_STACK_PAGE)
        if (!cpython_read(NULL, &(uint8_t){0}, 1, page))
            return page;
    return end;
}

// Returns the part of a thread's stack that lies past the kernel's copy, unless that is too large to send. The first
// thread's stack ends where it began, and any other's below its thread pointer.
static __always_inline struct stack_range find_rest_of_stack(struct task_struct *task)
{
    enum { LARGEST_STACK = SURELY_COPIED + LARGEST_REST };
    uint64_t top = ((const struct pt_regs *)bpf_task_pt_regs(task))->sp; // NOLINT(performance-no-int-to-ptr)
    uint64_t end = task->thread.fsbase - top <= LARGEST_STACK ? task->thread.fsbase : task->mm->start_stack;
    uint64_t start = end - top <= LARGEST_STACK ? find_end_of_copy((struct stack_range){top, end}) : end;
    return (struct stack_range){end - start <= LARGEST_REST ? start : end, end};
}

static __always_inline void send_other_stack(void *event, struct task_struct *task)
{
    struct stack_range range = go_find_other_stack(task->thread.fsbase);
    range = range.start ? range : find_rest_of_stack(task);
    struct other_stack_record *record =
        range.start < range.end ? bpf_map_lookup_elem(&other_stacks, &(uint32_t){0}) : NULL;
    uint64_t address = range.start / OTHER_STACK_PAGE * OTHER_STACK_PAGE;
    for (int i = 0; record && i < OTHER_STACK_MOST_RECORDS && address < range.end; i++) {
        record->header = (struct other_stack_header){CAPTURE_OTHER_STACK, 0, address};
        uint32_t size = 0;
        for (; size < sizeof record->bytes && address < range.end;
             size += OTHER_STACK_PAGE, address += OTHER_STACK_PAGE)
            cpython_read(NULL, record->bytes + size, OTHER_STACK_PAGE, address);
        record->header.size = size;
        bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, record, sizeof record->header + size);
    }
}

static __always_inline void wake_for_stranger(void *event, const struct process_key *key)
{
    uint32_t *known = bpf_map_lookup_elem(&strangers, key), count = known ? *known + 1 : 1;
    if (count > WAKING_SAMPLES)
        return;
    bpf_map_update_elem(&strangers, key, &count, BPF_ANY);
    bpf_perf_event_output(event, &doorbells, BPF_F_CURRENT_CPU, &count, sizeof count);
}

// Returning 1 lets the kernel write the sample.
SEC("perf_event") int on_sample(void *event);
int on_sample(void *event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct mm_struct *memory = task->mm;
    if (!memory)
        return 1;
    struct process_key key = {memory->start_code, memory->end_code, memory->start_stack};
    const struct cpython_target *target = bpf_map_lookup_elem(&targets, &key);
    struct loop loop = {event, bpf_map_lookup_elem(&walks, &(uint32_t){0})};
    if (!target || !loop.walk) {
        wake_for_stranger(event, &key);
        send_other_stack(event, task);
        return 1;
    }
    loop.walk->target = *target;
    loop.walk->thread_pointer = task->thread.fsbase;
    cpython_walk_begin(loop.walk);
    bpf_loop(CPYTHON_MOST_STEPS, take_step, &loop, 0);
    bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, &loop.walk->stack, cpython_stack_size(loop.walk));
    return 1;
}
