// The BPF program that runs at each uprobe of --trace, and reports it to the recorder. probe_program.c loads it.
#include "record/bpf_map.h"
#include "record/trace/probe_protocol.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

// The kernel's struct pt_regs for x86-64.
struct registers {
    uint64_t r15, r14, others[14], ip, cs, flags, sp, ss;
};

enum { RING_SIZE = 32 << 20, WAKING_SIZE = RING_SIZE / 8 };
enum { LONGEST_HOLD = 1000000000, MOST_LOOPS = 1 << 23 };
enum { GO_STACK_TOP = 8 };

#define FIRST_PID_NAMESPACE 0xeffffffcU // its inode, which the kernel fixes

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} reports SEC(".maps");

MAP(shared, BPF_MAP_TYPE_ARRAY, 1, uint32_t, struct probe_shared);
MAP(held, BPF_MAP_TYPE_HASH, 4096, uint32_t, uint32_t);                    // the threads that wait
MAP(returns, BPF_MAP_TYPE_LRU_HASH, 1 << 14, struct return_key, uint32_t); // whether each is probed
MAP(holding, BPF_MAP_TYPE_HASH, 4096, uint32_t, uint32_t);                 // the entries at which new callers wait

static __always_inline const void *user_pointer(uint64_t address)
{
    return (const void *)address; // NOLINT(performance-no-int-to-ptr)
}

static __always_inline bool send(struct probe_shared *state, struct probe_report *report)
{
    // Waking the recorder costs more than all the rest, and it looks every few milliseconds anyway.
    uint64_t backlog = bpf_ringbuf_query(&reports, BPF_RB_AVAIL_DATA);
    bool wakes = report->is_held || backlog % WAKING_SIZE > WAKING_SIZE - 2 * sizeof *report;
    report->losses = state->losses;
    report->time = bpf_ktime_get_ns();
    if (bpf_ringbuf_output(&reports, report, sizeof *report, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0)
        return true;
    __sync_fetch_and_add(&state->losses, 1);
    return false;
}

struct hold {
    uint32_t tid;
    uint64_t deadline, stack_pointer;
};

static long is_released(uint32_t index, struct hold *hold)
{
    (void)index;
    // This helper lets other tasks run even where the kernel is not preempted, and the recorder may need this CPU.
    char byte;
    bpf_copy_from_user_task(&byte, sizeof byte, user_pointer(hold->stack_pointer), bpf_get_current_task_btf(), 0);
    return !bpf_map_lookup_elem(&held, &hold->tid) || bpf_ktime_get_ns() > hold->deadline;
}

// A program cannot sleep until it is told, so this one spins. A signal would be seen by the process and its parent, and
// would leave it stopped if the recorder were killed.
static __always_inline void hold_thread(struct probe_shared *state, struct probe_report report)
{
    struct hold hold = {report.tid, bpf_ktime_get_ns() + LONGEST_HOLD, report.stack_pointer};
    report.is_held = true;
    bpf_map_update_elem(&held, &hold.tid, &hold.tid, BPF_ANY);
    if (send(state, &report))
        bpf_loop(MOST_LOOPS, is_released, &hold, 0);
    bpf_map_delete_elem(&held, &hold.tid);
}

static __always_inline bool watch_return(struct probe_shared *state, struct probe_report report, uint64_t slot)
{
    struct return_key key = {report.probe, 0};
    if (bpf_probe_read_user(&key.address, sizeof key.address, user_pointer(slot)) != 0)
        return false;
    uint32_t *is_probed = bpf_map_lookup_elem(&returns, &key);
    if (!is_probed) {
        report.address = key.address;
        hold_thread(state, report);
        is_probed = bpf_map_lookup_elem(&returns, &key);
    }
    return is_probed && *is_probed;
}

// The report comes before the look at `holding`, so the recorder learns of every caller that has not waited.
static __always_inline void list_caller(struct probe_shared *state, struct probe_report report, uint64_t slot)
{
    struct return_key key = {report.probe, 0};
    if (bpf_probe_read_user(&key.address, sizeof key.address, user_pointer(slot)) != 0 ||
        bpf_map_lookup_elem(&returns, &key))
        return;
    report.address = key.address;
    report.lists_caller = true;
    if (!send(state, &report))
        return;
    if (bpf_map_lookup_elem(&holding, &report.probe))
        hold_thread(state, report);
    bpf_map_update_elem(&returns, &key, &(uint32_t){0}, BPF_ANY);
}

static __always_inline void report_probe(struct registers *registers)
{
    union probe_cookie cookie = {bpf_get_attach_cookie(registers)};
    uint64_t address = registers->ip, stack_pointer = registers->sp;
    struct probe_shared *state = bpf_map_lookup_elem(&shared, &(uint32_t){0});
    if (!state)
        return;
    // The first namespace has the kernel's own numbers, which are quicker to get.
    struct bpf_pidns_info ids;
    if (state->namespace_inode == FIRST_PID_NAMESPACE ||
        bpf_get_ns_current_pid_tgid(state->namespace_device, state->namespace_inode, &ids, sizeof ids) != 0) {
        uint64_t both = bpf_get_current_pid_tgid();
        ids = (struct bpf_pidns_info){.pid = (uint32_t)both, .tgid = (uint32_t)(both >> 32)};
    }
    uint64_t slot = stack_pointer + (uint64_t)cookie.frame_offset, top = 0;
    struct probe_report report = {0, slot, 0, address, stack_pointer, ids.tgid, ids.pid, cookie.probe, 0, 0, 0, 0};
    if (cookie.flags & PROBE_GO &&
        bpf_probe_read_user(&top, sizeof top, user_pointer(registers->r14 + GO_STACK_TOP)) == 0) {
        report.goroutine = registers->r14;
        report.frame = slot - top;
    }
    if (cookie.flags & PROBE_WATCHES_RETURN)
        report.return_is_probed = watch_return(state, report, slot);
    if (cookie.flags & PROBE_LISTS_CALLERS)
        list_caller(state, report, slot);
    if (cookie.flags & PROBE_HOLDS)
        hold_thread(state, report);
    else
        send(state, &report);
}

// A program serves either events or links. It is sleepable, since any other would hold the RCU read lock as it spins,
// and placing a probe waits for a grace period.
int on_event(struct registers *registers), on_link(struct registers *registers);

SEC("uprobe.s") int on_event(struct registers *registers)
{
    report_probe(registers);
    return 0;
}

SEC("uprobe.s") int on_link(struct registers *registers)
{
    report_probe(registers);
    return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
