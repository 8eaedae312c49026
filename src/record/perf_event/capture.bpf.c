// The BPF program that runs on each sample of the recorder's events. It captures a Python thread's frames, or what the
// kernel's copy lacks of another's stack, into the ring that the sample is about to go to. Where it can, it then writes
// the sample itself, which is cheaper: see stack_delta.h. bpf_capture.c loads it.
#include "runtime/cpython/capture.h"
#include "record/bpf_map.h"
#include "record/perf_event/other_stack.h"
#include "record/perf_event/stack_delta.h"
#include "runtime/go/other_stack.h"
#include "runtime/process_key.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>

#include <bpf/bpf_helpers.h>

// libbpf finds these members in the running kernel's types.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long start_code, end_code, start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    struct mm_struct *mm;
    struct thread_struct thread;
};

struct perf_event {
    struct perf_event_attr attr;
    struct perf_event *parent;
    uint64_t id;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};
#pragma clang attribute pop

// These two are part of the kernel's interface.
struct pt_regs {
    uint64_t r15, r14, r13, r12, bp, others[14], sp, ss;
};

// The program's context as its instructions see it. A helper sees a struct bpf_perf_event_data_kern there.
struct bpf_perf_event_data {
    struct pt_regs registers;
    uint64_t period;
};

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

struct delta_record {
    struct stack_delta header;
    uint8_t content[MOST_KERNEL_FRAMES * sizeof(uint64_t) + STACK_PAGE_SIZE];
};

struct stack_block {
    uint64_t words[64];
};

MAP(targets, BPF_MAP_TYPE_LRU_HASH, 4096, struct process_key, struct cpython_target);
MAP(strangers, BPF_MAP_TYPE_LRU_HASH, 4096, struct process_key, uint32_t); // how many samples each has had
MAP(walks, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct cpython_walk);
MAP(code_records, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct cpython_code_record);
// The hashes of the code objects that have been sent. Each CPU sends its own, so that a ring has them before their use.
MAP(sent, BPF_MAP_TYPE_PERCPU_ARRAY, SENT_PAGES, uint32_t, uint32_t[SENT_PER_PAGE]);
MAP(other_stacks, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct other_stack_record);
MAP(kept_pages, BPF_MAP_TYPE_PERCPU_ARRAY, KEPT_STACK_PAGES, uint32_t, struct stack_page);
MAP(user_chains, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct user_chain);
MAP(delta_records, BPF_MAP_TYPE_PERCPU_ARRAY, 1, uint32_t, struct delta_record);
MAP(go_flag, BPF_MAP_TYPE_ARRAY, 1, uint32_t, uint32_t); // set once Go code has been mapped or has run
MAP(deltas, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, uint32_t, uint32_t);
MAP(captures, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, uint32_t, uint32_t);
MAP(doorbells, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, uint32_t, uint32_t);

// The kernel offers its helpers only to programs that declare a licence that is compatible with its own.
char licence[] SEC("license") = "Dual MIT/GPL";

// The verifier goes through a global function once, and through any other once for each path that leads there. That
// is most of the time that the recorder takes to start.
#define VERIFIED_ONCE(declaration)                                                                                     \
    declaration;                                                                                                       \
    __noinline declaration

struct loop {
    struct bpf_perf_event_data *event;
};

static __always_inline bool cpython_read(const struct cpython_walk *walk, void *into, uint32_t size, uint64_t address)
{
    (void)walk;
    return bpf_probe_read_user(into, size, (const void *)address) == 0; // NOLINT(performance-no-int-to-ptr)
}

// A module's code is freed as soon as it has run, so the recorder would be too late to read it.
static __always_inline void send_code_if_new(void *event, const struct cpython_walk *walk, struct cpython_frame frame)
{
    uint64_t hash = (frame.code + ((uint64_t)(frame.check + walk->target.salt) << 32)) * CPYTHON_ODD;
    hash = (hash ^ hash >> 32) * CPYTHON_ODD;
    uint32_t *page = bpf_map_lookup_elem(&sent, &(uint32_t){(hash >> 48) / SENT_PER_PAGE % SENT_PAGES});
    uint32_t *slot = page ? &page[(hash >> 48) % SENT_PER_PAGE] : NULL, tag = (uint32_t)(hash >> 16);
    if (!slot || *slot == tag)
        return;
    struct cpython_code_record *record = bpf_map_lookup_elem(&code_records, &(uint32_t){0});
    uint64_t size = record ? cpython_copy_code(walk, frame, record) : 0;
    if (size && bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, record, size) == 0)
        *slot = tag;
}

// Returns whether the walk has ended.
VERIFIED_ONCE(int take_step(struct bpf_perf_event_data *event))
{
    struct cpython_walk *walk = bpf_map_lookup_elem(&walks, &(uint32_t){0});
    struct cpython_frame added;
    enum cpython_step step = walk ? cpython_walk_step(walk, &added) : CPYTHON_ENDED;
    if (step == CPYTHON_ADDED_FRAME)
        send_code_if_new(event, walk, added);
    return step == CPYTHON_ENDED;
}

static long loop_over_steps(uint32_t index, const struct loop *loop)
{
    (void)index;
    return (long)cpython_at_most((uint32_t)take_step(loop->event), 1);
}

// In other programs than Go's the address may be any number, and a read that faults takes microseconds.
static __always_inline uint64_t go_word(uint64_t address)
{
    return address >= STACK_PAGE_SIZE && address % sizeof address == 0 ? cpython_word(NULL, address) : 0;
}

static __always_inline const struct pt_regs *user_registers(struct task_struct *task)
{
    return (const struct pt_regs *)bpf_task_pt_regs(task); // NOLINT(performance-no-int-to-ptr)
}

// Returns a thread's own stack, or an empty range if it is larger than `most` or the thread runs on another. The first
// thread's stack ends where it began, and any other's below its thread pointer.
static __always_inline struct stack_range find_own_stack(struct task_struct *task, uint64_t most)
{
    uint64_t top = user_registers(task)->sp;
    uint64_t end = task->thread.fsbase - top <= most ? task->thread.fsbase : task->mm->start_stack;
    return (struct stack_range){end - top <= most ? top : end, end};
}

// Returns where the kernel's copy of a stack will stop. A large frame may span a page that was never touched.
VERIFIED_ONCE(uint64_t find_end_of_copy(uint64_t start, uint64_t stack_end))
{
    uint64_t end = stack_end - start < SURELY_COPIED ? stack_end : start + SURELY_COPIED;
    uint64_t page = start / OTHER_STACK_PAGE * OTHER_STACK_PAGE;
    for (int i = 0; i <= SURELY_COPIED / OTHER_STACK_PAGE + 1 && page < end; i++, page += OTHER_STACK_PAGE)
        if (!cpython_read(NULL, &(uint8_t){0}, 1, page))
            return page;
    return end;
}

// Returns the part of a thread's stack that lies past the kernel's copy, unless that is too large to send.
static __always_inline struct stack_range find_rest_of_stack(struct task_struct *task)
{
    struct stack_range stack = find_own_stack(task, SURELY_COPIED + LARGEST_REST);
    uint64_t start = stack.start < stack.end ? find_end_of_copy(stack.start, stack.end) : stack.end;
    return (struct stack_range){stack.end - start <= LARGEST_REST ? start : stack.end, stack.end};
}

VERIFIED_ONCE(int send_other_stack(struct bpf_perf_event_data *event, uint64_t start, uint64_t end))
{
    struct stack_range range = {start, end};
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
    return 0;
}

static __always_inline void wake_for_stranger(void *event, const struct process_key *key)
{
    uint32_t *known = bpf_map_lookup_elem(&strangers, key), count = known ? *known + 1 : 1;
    if (count > WAKING_SAMPLES)
        return;
    bpf_map_update_elem(&strangers, key, &count, BPF_ANY);
    bpf_perf_event_output(event, &doorbells, BPF_F_CURRENT_CPU, &count, sizeof count);
}

VERIFIED_ONCE(int blocks_differ(const struct stack_block *a, const struct stack_block *b))
{
    if (!a || !b)
        return 1;
    uint64_t difference = 0;
#pragma unroll
    for (unsigned i = 0; i < sizeof a->words / sizeof *a->words; i++) {
        difference |= a->words[i] ^ b->words[i];
        __asm__ volatile("" : "+r"(difference) : : "memory"); // This keeps the compiler from spilling loads.
    }
    return difference != 0;
}

enum delta_result { DELTA_SENT, DELTA_LOST, DELTA_IMPOSSIBLE };

// Returns an enum delta_result.
VERIFIED_ONCE(int send_page_if_changed(struct bpf_perf_event_data *event, uint64_t address))
{
    struct stack_page *kept = bpf_map_lookup_elem(&kept_pages, &(uint32_t){stack_page_slot(address)});
    struct delta_record *record = bpf_map_lookup_elem(&delta_records, &(uint32_t){0});
    if (!kept || !record)
        return DELTA_IMPOSSIBLE;
    if (kept->address == address) {
        // The record's content is free until the pages have been sent.
        const struct stack_block *old = (const void *)kept->words, *new = (const void *)record->content;
        int differs = !cpython_read(NULL, record->content, STACK_PAGE_SIZE, address);
        for (unsigned i = 0; i < STACK_PAGE_SIZE / sizeof *old; i++)
            differs |= blocks_differ(old + i, new + i);
        if (!differs)
            return DELTA_SENT;
    }
    kept->kind = CAPTURE_STACK_PAGE;
    kept->address = address;
    enum delta_result result = !cpython_read(NULL, kept->words, STACK_PAGE_SIZE, address) ? DELTA_IMPOSSIBLE
                               : bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, kept, sizeof *kept) != 0
                                   ? DELTA_LOST
                                   : DELTA_SENT;
    if (result != DELTA_SENT)
        kept->address = 0; // The recorder does not have this page.
    return (int)result;
}

struct page_loop {
    struct bpf_perf_event_data *event;
    uint64_t first_page;
    int result;
};

static long loop_over_pages(uint32_t index, struct page_loop *loop)
{
    loop->result = send_page_if_changed(loop->event, loop->first_page + (uint64_t)index * STACK_PAGE_SIZE);
    return (long)cpython_at_most((uint32_t)loop->result, 1);
}

static __always_inline const struct perf_event *event_at(struct perf_event *const *address)
{
    const struct perf_event *event;
    bpf_probe_read_kernel(&event, sizeof(uint64_t), address); // It is NULL after a failure.
    return event;
}

// Sets the id and the period. Returns false unless the recorder has set the event up for deltas.
static __always_inline bool describe_event(struct bpf_perf_event_data *context, struct stack_delta *delta)
{
    const struct perf_event *event = event_at(&((struct bpf_perf_event_data_kern *)context)->event);
    const struct perf_event *parent = event_at(&event->parent);
    struct perf_event_attr attribute;
    bpf_probe_read_kernel(&attribute, __builtin_offsetof(struct perf_event_attr, wakeup_events), &event->attr);
    bpf_probe_read_kernel(&delta->id, sizeof delta->id, &(parent ? parent : event)->id);
    delta->period = context->period;
    delta->has_period = attribute.sample_type & PERF_SAMPLE_PERIOD;
    return attribute.exclude_callchain_user;
}

// Returns an enum delta_result.
VERIFIED_ONCE(int send_delta(struct bpf_perf_event_data *event, uint64_t start, uint64_t size))
{
    struct delta_record *record = bpf_map_lookup_elem(&delta_records, &(uint32_t){0});
    if (!record || !size || !describe_event(event, &record->header))
        return DELTA_IMPOSSIBLE;
    // The innermost page has nearly always changed, and a small stack costs less to send than to compare.
    uint64_t top_size = size <= STACK_PAGE_SIZE ? size : STACK_PAGE_SIZE - start % STACK_PAGE_SIZE;
    struct page_loop loop = {event, start + top_size, DELTA_SENT};
    bpf_loop((uint32_t)((size - top_size + STACK_PAGE_SIZE - 1) / STACK_PAGE_SIZE), loop_over_pages, &loop, 0);
    if (loop.result != DELTA_SENT)
        return loop.result;
    top_size = cpython_at_most(top_size, STACK_PAGE_SIZE);
    const uint32_t chain_room = MOST_KERNEL_FRAMES * sizeof(uint64_t);
    uint64_t chain_size = cpython_at_most((uint64_t)bpf_get_stack(event, record->content, chain_room, 0), chain_room);
    if (chain_size == chain_room || !cpython_read(NULL, record->content + chain_size, (uint32_t)top_size, start))
        return DELTA_IMPOSSIBLE;
    record->header.start = start;
    record->header.size = (uint32_t)size;
    record->header.chain_size = (uint16_t)chain_size;
    record->header.top_size = (uint16_t)top_size;
    uint64_t length = sizeof record->header + chain_size + top_size;
    return bpf_perf_event_output(event, &deltas, BPF_F_CURRENT_CPU, record, length) == 0 ? DELTA_SENT : DELTA_LOST;
}

struct chain_loop {
    struct user_chain *chain;
    uint64_t frame_pointer;
};

static long follow_frame_pointer(uint32_t index, struct chain_loop *loop)
{
    struct {
        uint64_t caller, return_address;
    } record;
    if (!loop->frame_pointer || !cpython_read(NULL, &record, sizeof record, loop->frame_pointer))
        return 1;
    loop->chain->callers[cpython_at_most(index, MOST_USER_CALLERS - 1)] = record.return_address;
    loop->chain->count = index + 1;
    loop->frame_pointer = record.caller == loop->frame_pointer ? 0 : record.caller;
    return 0;
}

// The kernel cannot do this for us, because it has only one buffer for a callchain, and the sample's is in there.
// Returns false if the record is lost.
VERIFIED_ONCE(int send_user_chain(struct bpf_perf_event_data *event, uint64_t frame_pointer))
{
    struct chain_loop loop = {bpf_map_lookup_elem(&user_chains, &(uint32_t){0}), frame_pointer};
    struct user_chain *chain = loop.chain;
    if (!chain || !describe_event(event, &(struct stack_delta){0}))
        return true;
    chain->kind = CAPTURE_USER_CHAIN;
    chain->count = 0;
    bpf_loop(MOST_USER_CALLERS, follow_frame_pointer, &loop, 0);
    uint64_t size = __builtin_offsetof(struct user_chain, callers) +
                    cpython_at_most(chain->count, MOST_USER_CALLERS) * sizeof *chain->callers;
    return bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, chain, size) == 0;
}

// Returns whether the process runs CPython.
VERIFIED_ONCE(int send_python_frames(struct bpf_perf_event_data *event))
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct mm_struct *memory = task->mm;
    struct process_key key = {memory->start_code, memory->end_code, memory->start_stack};
    const struct cpython_target *target = bpf_map_lookup_elem(&targets, &key);
    struct cpython_walk *walk = bpf_map_lookup_elem(&walks, &(uint32_t){0});
    if (!target || !walk) {
        wake_for_stranger(event, &key);
        return false;
    }
    walk->target = *target;
    walk->thread_pointer = task->thread.fsbase;
    cpython_walk_begin(walk);
    bpf_loop(CPYTHON_MOST_STEPS, loop_over_steps, &(struct loop){event}, 0);
    bpf_perf_event_output(event, &captures, BPF_F_CURRENT_CPU, &walk->stack, cpython_stack_size(walk));
    return true;
}

// Returns whether the kernel is to write the sample. It counts a record that finds no room as a lost sample.
VERIFIED_ONCE(int send_stack(struct bpf_perf_event_data *event, int is_python))
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t *has_seen_go = bpf_map_lookup_elem(&go_flag, &(uint32_t){0});
    if (!has_seen_go)
        return 1;
    // The recorder learns of a mapping only in its next round.
    if (!*has_seen_go && go_code_is_running(user_registers(task)->r14, user_registers(task)->sp, task->mm->end_code))
        *has_seen_go = true;
    struct go_thread go = is_python ? (struct go_thread){0, 0, 0} : go_find_thread(task->thread.fsbase);
    if (go.m || *has_seen_go) {
        if (!send_user_chain(event, user_registers(task)->bp))
            return 0;
    } else {
        struct stack_range own = find_own_stack(task, (uint64_t)KEPT_STACK_PAGES * STACK_PAGE_SIZE);
        if (send_delta(event, own.start, own.end - own.start) != DELTA_IMPOSSIBLE)
            return 0;
    }
    if (is_python)
        return 1;
    struct stack_range other = go_find_other_stack(go);
    other = other.start ? other : find_rest_of_stack(task);
    send_other_stack(event, other.start, other.end);
    return 1;
}

// Before Linux 6.13 a chain of calls may have only 512 bytes of stack. take_step() has most of those, so its callers
// must stay small.
SEC("perf_event") int on_sample(struct bpf_perf_event_data *event);
int on_sample(struct bpf_perf_event_data *event)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return !task->mm || send_stack(event, send_python_frames(event));
}
