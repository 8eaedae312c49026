// The BPF program at the uprobes on an allocator. It samples and reports as the preloaded library does. Nothing is
// reported of a call before it returns, and the stack is then its caller's.
#include "record/heap/probe_protocol.h"

#include <linux/bpf.h>
#include <linux/mman.h>

#include <bpf/bpf_helpers.h>

// The kernel's struct pt_regs for x86-64.
struct registers {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, call, ip, cs, flags, sp, ss;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct {
    unsigned long fsbase;
};

struct mm_struct {
    unsigned long start_stack;
};

struct task_struct {
    struct mm_struct *mm;
    struct thread_struct thread;
};
#pragma clang attribute pop

// A record's size must be a constant, so a stack gets the least of these that holds it.
enum { FEW_PAGES = 3, SOME_PAGES = 9, MOST_PAGES = 33 };
enum { RING_SIZE = 64 << 20, ALLOCATORS_STACK = 64 << 10 };

// A call that has yet to return.
struct call {
    uint64_t frame; // the stack pointer at its entry, or 0 if there is no call
    uint64_t entry, return_address, function, time, arguments[4];
};

struct thread_state {
    struct gap_stream streams[HEAP_STREAMS];
    struct call call, interrupted; // A signal handler on another stack has interrupted the second.
};

struct block_key {
    uint64_t pid, address;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} reports SEC(".maps");

#define MAP(name, map_type, flags, entries, key_type, value_type)                                                      \
    struct {                                                                                                           \
        __uint(type, map_type);                                                                                        \
        __uint(map_flags, flags);                                                                                      \
        __uint(max_entries, entries);                                                                                  \
        __type(key, key_type);                                                                                         \
        __type(value, value_type);                                                                                     \
    } name SEC(".maps")

MAP(shared, BPF_MAP_TYPE_ARRAY, 0, 1, uint32_t, struct allocator_shared);
MAP(gaps, BPF_MAP_TYPE_ARRAY, 0, 1, uint32_t, struct heap_gaps);
MAP(threads, BPF_MAP_TYPE_TASK_STORAGE, BPF_F_NO_PREALLOC, 0, int, struct thread_state);
MAP(sampled, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, 1 << 21, struct block_key, uint8_t);

// All that is known of one hit of a probe.
struct hit {
    struct registers *registers;
    struct allocator_shared *shared;
    struct thread_state *thread;
    struct bpf_pidns_info ids;
    uint64_t top_of_stack; // At an entry or an exit, this is the return address.
    uint64_t result;       // at an exit
};

static __always_inline long read_user(void *into, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(into, size, (void *)address); // NOLINT(performance-no-int-to-ptr)
}

static __always_inline void count_loss(const struct hit *hit)
{
    __sync_fetch_and_add(&hit->shared->lost, 1);
}

static __always_inline uint64_t count_entry(void)
{
    struct allocator_shared *state = bpf_map_lookup_elem(&shared, &(uint32_t){0});
    return state ? state->gap_entries++ : 0;
}

// The verifier checks a global function once, and not for each path that leads to it.
int is_stream_due(struct gap_stream *stream, uint64_t size);

__noinline int is_stream_due(struct gap_stream *stream, uint64_t size)
{
    const struct heap_gaps *cycle = bpf_map_lookup_elem(&gaps, &(uint32_t){0});
    return stream && cycle && gap_stream_advance(stream, size) && gap_stream_renew(stream, cycle, count_entry);
}

static __always_inline bool is_due(const struct hit *hit, uint64_t size)
{
    return is_stream_due(&hit->thread->streams[gap_stream_number(hit->top_of_stack, hit->registers->sp)], size);
}

static __always_inline uint64_t callers_stack(const struct hit *hit)
{
    return hit->registers->sp + sizeof(uint64_t);
}

static __always_inline void save_registers(uint64_t *saved, const struct hit *hit)
{
    const struct registers *registers = hit->registers;
    saved[3] = registers->bx;
    saved[6] = registers->bp;
    saved[7] = callers_stack(hit);
    saved[12] = registers->r12;
    saved[13] = registers->r13;
    saved[14] = registers->r14;
    saved[15] = registers->r15;
    saved[16] = hit->top_of_stack - 1; // within the call
}

static __always_inline void send_with_room(const struct hit *hit, const struct heap_event *event, uint64_t pages,
                                           const uint64_t room)
{
    struct heap_message *message = bpf_ringbuf_reserve(&reports, sizeof *message + room * PROBED_PAGE_SIZE, 0);
    if (!message) {
        count_loss(hit);
        return;
    }
    message->event = *event;
    message->pid = hit->ids.tgid;
    message->tid = hit->ids.pid;
    message->thread_pointer = message->library_start = message->library_end = 0;
    save_registers(message->registers, hit);
    uint64_t first = callers_stack(hit) / PROBED_PAGE_SIZE * PROBED_PAGE_SIZE, page = 0;
    // A page that was never touched cannot be read, and is copied as the zeros that it holds.
    for (; page < room && page < pages; page++)
        read_user((char *)(message + 1) + page * PROBED_PAGE_SIZE, PROBED_PAGE_SIZE, first + page * PROBED_PAGE_SIZE);
    message->stack_words = page * PROBED_PAGE_SIZE / sizeof(uint64_t);
    bpf_ringbuf_submit(message, BPF_RB_NO_WAKEUP);
}

// A thread's stack ends below its thread pointer, except for the first thread's.
static __noinline void send(const struct hit *hit, const struct heap_event *event)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t first = callers_stack(hit) / PROBED_PAGE_SIZE * PROBED_PAGE_SIZE;
    uint64_t to_block = task->thread.fsbase - first, to_start = task->mm->start_stack - first;
    uint64_t pages = (to_block < to_start ? to_block : to_start) / PROBED_PAGE_SIZE + 1;
    if (!event->is_sample)
        send_with_room(hit, event, 0, 0);
    else if (pages <= FEW_PAGES)
        send_with_room(hit, event, pages, FEW_PAGES);
    else if (pages <= SOME_PAGES)
        send_with_room(hit, event, pages, SOME_PAGES);
    else
        send_with_room(hit, event, pages, MOST_PAGES);
}

static __always_inline bool forget(const struct hit *hit, uint64_t address)
{
    struct block_key key = {hit->ids.tgid, address};
    return bpf_map_lookup_elem(&sampled, &key) && bpf_map_delete_elem(&sampled, &key) == 0;
}

static __always_inline bool remember(const struct hit *hit, uint64_t address)
{
    if (bpf_map_update_elem(&sampled, &(struct block_key){hit->ids.tgid, address}, &(uint8_t){0}, BPF_ANY) == 0)
        return true;
    count_loss(hit);
    return false;
}

static __always_inline void send_free(const struct hit *hit, uint64_t address, uint64_t time)
{
    send(hit, &(struct heap_event){MESSAGE_FREED, .time = time, .address = address});
}

// Whether the thread's call has ended without passing a probe: by a jump through a pointer, or by longjmp.
static __always_inline bool has_escaped(const struct hit *hit)
{
    const struct call *call = &hit->thread->call;
    uint64_t return_address = 0;
    read_user(&return_address, sizeof return_address, call->frame);
    return return_address != call->return_address ||
           (call->frame == hit->registers->sp && call->entry == hit->registers->ip);
}

static __always_inline void pop_call(struct thread_state *thread)
{
    thread->call = thread->interrupted;
    thread->interrupted.frame = 0;
}

static __always_inline void enter(const struct hit *hit, uint64_t function)
{
    const struct registers *registers = hit->registers;
    struct thread_state *thread = hit->thread;
    if (thread->call.frame && has_escaped(hit)) {
        count_loss(hit);
        pop_call(thread);
    }
    // What a function calls, or jumps to, is its own business.
    if (thread->call.frame - registers->sp < ALLOCATORS_STACK)
        return;
    if (thread->interrupted.frame)
        count_loss(hit);
    thread->interrupted = thread->call;
    struct call *call = &thread->call;
    call->frame = registers->sp;
    call->entry = registers->ip;
    call->return_address = hit->top_of_stack;
    call->function = function;
    call->time = function >= PROBED_REALLOC ? bpf_ktime_get_ns() : 0;
    call->arguments[0] = registers->di;
    call->arguments[1] = registers->si;
    call->arguments[2] = function == PROBED_REALLOC ? forget(hit, registers->di) : registers->dx;
    call->arguments[3] = registers->cx;
}

static __always_inline void finish_block(const struct hit *hit)
{
    const uint64_t *arguments = hit->thread->call.arguments;
    uint64_t function = hit->thread->call.function, block = hit->result;
    uint64_t size = function == PROBED_MALLOC           ? arguments[0]
                    : function == PROBED_CALLOC         ? arguments[0] * arguments[1]
                    : function == PROBED_POSIX_MEMALIGN ? arguments[2]
                                                        : arguments[1];
    if (function == PROBED_POSIX_MEMALIGN && ((uint32_t)block || read_user(&block, sizeof block, arguments[0])))
        return;
    bool was_sampled = function == PROBED_REALLOC && arguments[2];
    if (was_sampled && (block || !size))
        send_free(hit, arguments[0], hit->thread->call.time);
    else if (was_sampled)
        remember(hit, arguments[0]);
    if (block && is_due(hit, size) && remember(hit, block))
        send(hit, &(struct heap_event){MESSAGE_ALLOCATED, true, bpf_ktime_get_ns(), block, .size = size});
}

static __always_inline void finish_mapping(const struct hit *hit)
{
    const uint64_t *arguments = hit->thread->call.arguments;
    uint64_t function = hit->thread->call.function, result = hit->result;
    bool returns_address = function == PROBED_MMAP || function == PROBED_MREMAP;
    if (returns_address ? result == UINT64_MAX : (uint32_t)result != 0)
        return;
    struct heap_event event = {MESSAGE_UNMAPPED, false, bpf_ktime_get_ns(), returns_address ? result : arguments[0],
                               .size = arguments[1]};
    bool is_accessible = (uint32_t)arguments[2] != PROT_NONE;
    if (function == PROBED_MUNMAP) {
        event.time = hit->thread->call.time;
    } else if (function == PROBED_MPROTECT) {
        event.kind = is_accessible ? MESSAGE_PROTECTED : MESSAGE_BARRED;
    } else if (function == PROBED_MREMAP) {
        event = (struct heap_event){MESSAGE_REMAPPED, false,        event.time,   result,
                                    arguments[2],     arguments[0], arguments[1], hit->thread->call.time};
    } else if (arguments[3] & MAP_ANONYMOUS &&
               !(arguments[3] & MAP_STACK)) { // The library sees no thread's stack either.
        event.kind = is_accessible ? MESSAGE_MAPPED : MESSAGE_RESERVED;
    }
    if (event.kind == MESSAGE_MAPPED || event.kind == MESSAGE_PROTECTED || event.kind == MESSAGE_REMAPPED)
        event.is_sample = is_due(hit, event.size);
    send(hit, &event);
}

static __always_inline int take_hit(struct registers *registers)
{
    struct hit hit = {
        registers, bpf_map_lookup_elem(&shared, &(uint32_t){0}),
        .thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE)};
    if (!hit.shared || !hit.thread)
        return 0;
    // A thread in another namespace has our numbers only if ours is the first.
    struct bpf_pidns_info ids;
    if (bpf_get_ns_current_pid_tgid(hit.shared->namespace_device, hit.shared->namespace_inode, &ids, sizeof ids) != 0) {
        uint64_t both = bpf_get_current_pid_tgid();
        ids = (struct bpf_pidns_info){.pid = (uint32_t)both, .tgid = (uint32_t)(both >> 32)};
    }
    hit.ids = ids;
    uint64_t cookie = bpf_get_attach_cookie(registers);
    // The verifier refuses a load from the context at an offset that a condition has chosen.
    volatile uint64_t first_argument = registers->di, result = registers->ax;
    const struct call *call = &hit.thread->call;
    if (cookie == PROBED_FREE) {
        if (forget(&hit, registers->di))
            send_free(&hit, registers->di, bpf_ktime_get_ns());
        return 0;
    }
    read_user(&hit.top_of_stack, sizeof hit.top_of_stack, registers->sp);
    if (cookie < PROBED_RETURN) {
        enter(&hit, cookie);
    } else if (registers->sp == call->frame && hit.top_of_stack == call->return_address) {
        hit.result = cookie == PROBED_FILL ? first_argument : result;
        if (call->function < PROBED_MMAP)
            finish_block(&hit);
        else
            finish_mapping(&hit);
        pop_call(hit.thread);
    }
    return 0;
}

// A program serves either events or links.
#define PROGRAM(name)                                                                                                  \
    int name(struct registers *registers);                                                                             \
    SEC("uprobe") int name(struct registers *registers)                                                                \
    {                                                                                                                  \
        return take_hit(registers);                                                                                    \
    }

PROGRAM(event)
PROGRAM(link)

char licence[] SEC("license") = "Dual MIT/GPL";
