#include "record/kernel_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Where an event is opened. See event_open_in_group().
struct placement {
    int scope;
    uint32_t cpu;
    const descriptor_vector *leaders;
};

static int call_perf_event_open(struct perf_event_attr *attribute, int pid, int cpu, int leader, unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attribute, pid, cpu, leader, flags | PERF_FLAG_FD_CLOEXEC);
}

int open_perf_event(struct perf_event_attr *attribute, int pid, int cpu, unsigned long flags)
{
    return call_perf_event_open(attribute, pid, cpu, -1, flags);
}

// A leader may have a descriptor for each kind of core, and the kernel accepts only the one that fits. Returns a
// descriptor, or -1 with errno set.
static int open_placed(struct perf_event_attr attribute, struct placement place, unsigned long flags)
{
    if (!place.leaders || !place.leaders->count)
        return open_perf_event(&attribute, place.scope, (int)place.cpu, flags);
    attribute.disabled = attribute.enable_on_exec = attribute.pinned = false; // these are the leader's to decide
    int descriptor = -1;
    errno = ENOENT;
    for_each (leader, place.leaders)
        if (descriptor < 0 && leader->cpu == place.cpu && event_error_is_unsupported(errno))
            descriptor = call_perf_event_open(&attribute, place.scope, (int)place.cpu, leader->descriptor, flags);
    return descriptor;
}

bool event_probe_attribute(struct perf_event_attr attribute, int pid, int cpu)
{
    attribute.size = sizeof attribute;
    attribute.disabled = true;
    int descriptor = open_perf_event(&attribute, pid, cpu, 0);
    return descriptor >= 0 && close(descriptor) == 0;
}

enum event_access event_probe_access(void)
{
    return event_probe_attribute((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE}, 0, -1) ? ACCESS_KERNEL
           : event_probe(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)                         ? ACCESS_USER
                                                                                              : ACCESS_NONE;
}

bool event_probe(uint32_t type, uint64_t config)
{
    return event_probe_attribute(
        (struct perf_event_attr){
            .type = type, .config = config, .sample_period = 1 << 20, .exclude_kernel = true, .exclude_hv = true},
        0, -1);
}

// What an older kernel may lack, with the more valuable in the higher bits.
enum { WITHOUT_KSYMBOL = 1, WITHOUT_BUILD_ID = 2, WITHOUT_ALL = 3 };

// The kernel does not say which attribute it refuses, so this tries every combination, from the best down. `attribute`
// is the event's, as one PMU takes it. The event changes only if it opens. Returns a descriptor, or -1 with errno set.
static int open_best(struct named_event *event, struct perf_event_attr attribute, struct placement place)
{
    unsigned long flags = event->is_for_cgroup ? PERF_FLAG_PID_CGROUP : 0;
    const struct perf_event_attr wanted = attribute;
    unsigned optional = (wanted.ksymbol ? WITHOUT_KSYMBOL : 0) | (wanted.build_id ? WITHOUT_BUILD_ID : 0);
    unsigned most_steps = event->most_precise ? wanted.precise_ip : 0;
    for (unsigned without = 0; without <= WITHOUT_ALL; without++) {
        for (unsigned steps = 0; steps <= most_steps && !(without & ~optional); steps++) {
            attribute.ksymbol = wanted.ksymbol && !(without & WITHOUT_KSYMBOL);
            attribute.build_id = wanted.build_id && !(without & WITHOUT_BUILD_ID);
            attribute.precise_ip = (wanted.precise_ip - steps) & 3;
            int descriptor = open_placed(attribute, place, flags);
            if (descriptor >= 0) {
                event->attribute.ksymbol = attribute.ksymbol;
                event->attribute.build_id = attribute.build_id;
                event->attribute.precise_ip = attribute.precise_ip;
            }
            if (descriptor >= 0 || !event_error_is_unsupported(errno))
                return descriptor;
        }
    }
    return -1;
}

static bool is_generic(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

// `core` is one of the event's core PMUs, or NULL. Returns 0 or an errno.
static int open_on_pmu(struct named_event *event, const struct pmu *core, struct placement place,
                       descriptor_vector *descriptors)
{
    struct perf_event_attr attribute = event->attribute;
    if (core && is_generic(attribute.type))
        attribute.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    else if (core && attribute.type == PERF_TYPE_RAW)
        attribute.type = core->type;
    int descriptor = open_best(event, attribute, place);
    // An older kernel takes no PMU in the config, but it picks the PMU of the CPU that the event is bound to.
    if (descriptor < 0 && core && is_generic(attribute.type) && place.cpu != NONE && event_error_is_unsupported(errno))
        descriptor = open_best(event, event->attribute, place);
    if (descriptor < 0)
        return errno;
    vector_push(descriptors, (struct event_descriptor){descriptor, place.cpu});
    return 0;
}

static uint64_t core_bit(const struct named_event *event, const struct pmu *core)
{
    return UINT64_C(1) << (core - event->core_pmus.items) % 64;
}

bool event_is_for_core(const struct named_event *event, const struct pmu *core)
{
    return (!event->pmu || event->pmu->type == core->type) && !(event->refusing_cores & core_bit(event, core));
}

// Returns 0 or an errno. It is ENOENT if the event is not for this CPU.
static int open_on_cpu(struct named_event *event, struct placement place, descriptor_vector *descriptors)
{
    if (event->pmu && place.cpu != NONE && !pmu_covers(event->pmu, place.cpu))
        return ENOENT;
    if (!event->core_pmus.count)
        return open_on_pmu(event, NULL, place, descriptors);
    size_t before = descriptors->count;
    for_each (core, &event->core_pmus) {
        if (!event_is_for_core(event, core) || (place.cpu != NONE && !pmu_covers(core, place.cpu)))
            continue;
        int failure = open_on_pmu(event, core, place, descriptors);
        if (failure && !event_error_is_unsupported(failure))
            return failure;
        if (failure)
            event->refusing_cores |= core_bit(event, core);
    }
    return descriptors->count > before ? 0 : ENOENT;
}

// Threads times CPUs times events can be many. A command gets the limit that we were started with.
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void event_adapt(struct named_event *event, const struct target *target, enum event_access access)
{
    event->attribute.disabled = true;
    event->attribute.enable_on_exec = target_is_command(target);
    event->attribute.inherit =
        target_is_command(target) || (target->options->pids.count && !target->options->tids.count);
    event->is_for_cgroup = target->cgroup >= 0;
    if (access != ACCESS_KERNEL && !event->has_modes)
        event->attribute.exclude_kernel = event->attribute.exclude_hv = true;
    // Newer kernels refuse these too, even if the kernel itself is not sampled.
    if (access != ACCESS_KERNEL) {
        event->attribute.exclude_callchain_kernel = true;
        event->attribute.ksymbol = false;
    }
    allow_many_descriptors();
}

int event_open(struct named_event *event, int scope, const index_vector *cpus, descriptor_vector *descriptors)
{
    return event_open_in_group(event, scope, cpus, NULL, descriptors);
}

int event_open_in_group(struct named_event *event, int scope, const index_vector *cpus,
                        const descriptor_vector *leaders, descriptor_vector *descriptors)
{
    size_t before = descriptors->count;
    int failure = 0;
    for (size_t i = 0; i < cpus->count && (!failure || failure == ENOENT); i++)
        failure = open_on_cpu(event, (struct placement){scope, cpus->items[i], leaders}, descriptors);
    if (failure == ENOENT && descriptors->count > before)
        return 0;
    // A thread that has ended meanwhile may have passed the events on to a child.
    while (failure && failure != ESRCH && descriptors->count > before)
        close(descriptors->items[--descriptors->count].descriptor);
    return failure;
}

bool event_happens_in_kernel(const struct perf_event_attr *attribute)
{
    return attribute->type == PERF_TYPE_SOFTWARE &&
           (attribute->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attribute->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

bool event_error_is_unsupported(int error_number)
{
    return error_number == ENOENT || error_number == EOPNOTSUPP || error_number == ENODEV || error_number == EINVAL ||
           error_number == ENXIO;
}

bool event_explain_failure(const struct named_event *event, const struct target *target, int error_number,
                           struct error *error)
{
    if (error_number == ESRCH)
        return fail(error, "the process has ended");
    if (event_error_is_unsupported(error_number) && event->joins_group)
        return fail(error, "%s: this machine does not support it, or not in this group. Try it outside the braces",
                    event->name);
    if (event_error_is_unsupported(error_number))
        return fail(
            error,
            "%s: this machine does not support it%s. `perflame doctor` shows what it has; cpu-clock works everywhere",
            event->name, event->attribute.sample_type & PERF_SAMPLE_BRANCH_STACK ? " with --call-graph lbr" : "");
    if (error_number == EMFILE)
        return fail(
            error,
            "%s: it takes a descriptor for each thread and CPU, and there are too few. Raise `ulimit -n`, or use -a",
            event->name);
    if (error_number != EACCES && error_number != EPERM)
        return fail(error, "%s: cannot open it: %s", event->name, strerror(error_number));
    if (event->pmu && event->pmu->is_uncore)
        return fail(error,
                    "%s: not permitted, as it counts for whole CPUs. Run as root, or: sudo sysctl "
                    "kernel.perf_event_paranoid=0",
                    event->name);
    if (target->options->pids.count)
        return fail(error,
                    "%s: not permitted for that process. Run as its owner or as root; `perflame doctor` tells more",
                    event->name);
    return fail(error, "%s: not permitted%s. Run as root, or: sudo sysctl kernel.perf_event_paranoid=%d", event->name,
                target_is_command(target) ? "" : " on whole CPUs", event->tracepoint ? -1 : target_is_command(target));
}

void event_descriptors_switch(const descriptor_vector *descriptors, bool on)
{
    for_each (event, descriptors)
        ioctl(event->descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_descriptors_close(descriptor_vector *descriptors)
{
    for_each (event, descriptors)
        close(event->descriptor);
    vector_free(descriptors);
}
