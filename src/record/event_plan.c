#include "record/event_plan.h"

#include "base/clock.h"
#include "base/system.h"
#include "formats/perf/event.h"
#include "formats/perf/unwound.h"

#include <sys/utsname.h>
#include <time.h>

#define SCHEDULER_EVENTS                                                                                               \
    "sched:sched_switch,sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_migrate_task,sched:"  \
    "sched_process_fork,sched:sched_process_exec,sched:sched_process_exit,irq:irq_handler_entry,irq:irq_handler_exit," \
    "irq:softirq_entry,irq:softirq_exit"

#define FUTEX_EVENTS "syscalls:sys_enter_futex,syscalls:sys_exit_futex"

// A thread can switch a hundred times as often as it is sampled. Stopping a thread costs far more than an interrupt.
// A waker's outer frames are not worth losing switches for.
enum { SWITCH_STACK_COPY = 32768, WAKEUP_STACK_COPY = 8192, PTRACE_FREQUENCY = 499 };

// At the usual rate, the clock would slow a program more than the sampling of its heap does.
enum { HEAP_FREQUENCY = 199 };

static void set_rate(struct named_event *event, const struct record_options *options, enum event_access access)
{
    struct perf_event_attr *attribute = &event->attribute;
    if (!attribute->sample_period) {
        uint64_t usual = options->heap ? HEAP_FREQUENCY : access == ACCESS_NONE ? PTRACE_FREQUENCY : DEFAULT_FREQUENCY;
        attribute->freq = !options->period && !event->tracepoint;
        attribute->sample_period = !attribute->freq     ? MAX(options->period, 1)
                                   : options->frequency ? options->frequency
                                                        : usual;
    }
    long most = read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    if (attribute->freq && most > 0 && attribute->sample_freq > (uint64_t)most) {
        options->logger.warning("sampling at %ld Hz, which is all that kernel.perf_event_max_sample_rate allows", most);
        attribute->sample_freq = (uint64_t)most;
    }
}

const struct architecture *own_architecture(void)
{
    struct utsname system;
    return uname(&system) == 0 ? architecture_of(system.machine, 0, false) : NULL;
}

static void set_call_graph(struct perf_event_attr *attribute, enum call_graph graph, uint32_t size)
{
    const struct architecture *architecture = own_architecture();
    if (graph == GRAPH_NONE)
        return;
    attribute->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (graph == GRAPH_LBR) {
        attribute->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attribute->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                        PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    } else if (graph == GRAPH_FRAME_POINTERS || !architecture) {
        // Stating the kernel's limit lets readers tell which chains ran into it.
        long most = read_number_file("/proc/sys/kernel/perf_event_max_stack", DEFAULT_MAX_STACK);
        attribute->sample_max_stack =
            (uint16_t)MIN(MIN(graph == GRAPH_FRAME_POINTERS && size ? size : most, most), UNWOUND_MAX_STACK - 1);
    } else {
        attribute->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attribute->sample_regs_user = architecture->usual_register_mask;
        attribute->sample_stack_user = size                  ? (size + 7) / 8 * 8
                                       : graph == GRAPH_AUTO ? LARGEST_STACK_COPY
                                                             : PERFS_STACK_COPY;
        // Only the frame pointers lead from Go's system stack to its goroutine, and the recorder drops them after use.
        attribute->exclude_callchain_user = graph != GRAPH_AUTO;
    }
}

static bool add_sampled_events(struct event_list *list, const struct record_options *options, enum event_access access,
                               struct error *error)
{
    for_each (names, &options->events)
        if (!event_list_add(list, *names, error))
            return false;
    // Only a clock can be checked against the CPU time, and made right for short tasks. Branch records need a counter.
    if (!list->events.count && !event_list_add(list, options->call_graph == GRAPH_LBR ? "cycles" : "cpu-clock", error))
        return false;
    enum call_graph graph =
        access == ACCESS_NONE && options->call_graph != GRAPH_DWARF ? GRAPH_AUTO : options->call_graph;
    for_each (event, &list->events) {
        if (access == ACCESS_USER && event_happens_in_kernel(&event->attribute))
            options->logger.warning(
                "%s happens only in the kernel, so it will have no samples. Run as root, or: sudo sysctl "
                "kernel.perf_event_paranoid=1",
                event->name);
        set_rate(event, options, access);
        set_call_graph(&event->attribute, graph, graph == options->call_graph ? options->graph_size : 0);
    }
    return true;
}

static void set_switch_graph(struct perf_event_attr *attribute, const struct record_options *options,
                             uint32_t usual_size)
{
    enum call_graph graph = options->call_graph == GRAPH_LBR ? GRAPH_FRAME_POINTERS : options->call_graph;
    set_call_graph(attribute, graph, graph == GRAPH_AUTO && !options->graph_size ? usual_size : options->graph_size);
}

// A wake-up has the stack that released a lock. There are about as many wake-ups as switches, and far more futex calls.
static bool add_scheduler_events(struct event_list *list, const struct record_options *options, struct error *error)
{
    size_t first = list->events.count;
    if (!event_list_add(list, SCHEDULER_EVENTS, error))
        return false;
    for (size_t i = first; i < list->events.count; i++)
        if (equal_strings(list->events.items[i].name, "sched:sched_waking"))
            set_switch_graph(&list->events.items[i].attribute, options, WAKEUP_STACK_COPY);
    // A kernel may be built without the tracepoints of system calls. Only `report --by lock` misses them, and says so.
    return !tracefs_id(&list->tracefs, "syscalls:sys_enter_futex") || event_list_add(list, FUTEX_EVENTS, error);
}

static bool add_switch_events(struct event_list *list, const struct record_options *options, enum event_access access,
                              struct error *error)
{
    list->events.items[0].attribute.context_switch = true;
    if (access != ACCESS_KERNEL) {
        options->logger.warning("the kernel gives times off the CPU but not their stacks. For those, run as root, or: "
                                "sudo sysctl kernel.perf_event_paranoid=1");
    } else if (options->call_graph != GRAPH_NONE) {
        if (!event_list_add(list, "context-switches", error))
            return false;
        set_switch_graph(&vector_last(&list->events)->attribute, options, SWITCH_STACK_COPY);
    }
    return !options->sched || add_scheduler_events(list, options, error);
}

bool event_plan_add(struct event_list *list, const struct record_options *options, enum event_access access,
                    struct error *error)
{
    if (!add_sampled_events(list, options, access, error) ||
        ((options->off_cpu || options->sched) && !add_switch_events(list, options, access, error)))
        return false;
    for_each (event, &list->events) {
        struct perf_event_attr *attribute = &event->attribute;
        attribute->sample_period = MAX(attribute->sample_period, 1);
        attribute->sample_type |= COMMON_SAMPLE_FIELDS | (event->tracepoint ? PERF_SAMPLE_RAW : 0);
        // Given a period field, the kernel samples every occurrence of a software event, whatever the period.
        if (!attribute->freq && access != ACCESS_NONE)
            attribute->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
        attribute->sample_id_all = true;
        attribute->use_clockid = true; // the one that jitdumps use, and that we can read too
        attribute->clockid = CLOCK_MONOTONIC;
    }
    struct perf_event_attr *first = &list->events.items[0].attribute;
    first->mmap = first->mmap2 = first->comm = first->comm_exec = first->task = first->build_id = first->ksymbol = true;
    return true;
}

bool is_cpu_clock(const struct perf_event_attr *attribute)
{
    return attribute->type == PERF_TYPE_SOFTWARE && attribute->config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool attribute_samples_time(const struct perf_event_attr *attribute)
{
    return perf_event_samples_time(&(struct perf_event){.type = attribute->type, .config = attribute->config});
}

uint64_t mean_period_of(const struct perf_event_attr *attribute)
{
    if (!attribute->freq && is_cpu_clock(attribute))
        return attribute->sample_period;
    return MAX(NANOSECONDS_PER_SECOND / (attribute->freq ? attribute->sample_freq : DEFAULT_FREQUENCY), 1);
}

struct perf_event_attr attribute_for_samples_only(struct perf_event_attr attribute)
{
    attribute.mmap = attribute.mmap2 = attribute.comm = attribute.comm_exec = attribute.task = false;
    attribute.build_id = attribute.ksymbol = attribute.context_switch = false;
    return attribute;
}

struct perf_event_attr attribute_after_unwinding(struct perf_event_attr attribute)
{
    if (attribute.sample_type & PERF_SAMPLE_STACK_USER) {
        attribute.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attribute.sample_regs_user = 0;
        attribute.sample_max_stack = UNWOUND_MAX_STACK;
    }
    return attribute;
}
