#include "record/kernel_events.h"

#include "base/system.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int open_perf_event(struct perf_event_attr *attribute, int pid, int cpu, unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attribute, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static bool opens(struct perf_event_attr attribute)
{
    attribute.size = sizeof attribute;
    attribute.disabled = true;
    int descriptor = open_perf_event(&attribute, 0, -1, 0);
    return descriptor >= 0 && close(descriptor) == 0;
}

enum event_access probe_event_access(void)
{
    return opens((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE}) ? ACCESS_KERNEL
           : probe_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)  ? ACCESS_USER
                                                                       : ACCESS_NONE;
}

bool probe_event(uint32_t type, uint64_t config)
{
    return opens((struct perf_event_attr){
        .type = type, .config = config, .sample_period = 1 << 20, .exclude_kernel = true, .exclude_hv = true});
}

// Gives up one thing that an older kernel or a simpler processor may lack.
static bool ask_for_less(struct named_event *event)
{
    struct perf_event_attr *attribute = &event->attribute;
    if (attribute->build_id)
        attribute->build_id = false;
    else if (attribute->ksymbol)
        attribute->ksymbol = false;
    else if (event->most_precise && attribute->precise_ip)
        attribute->precise_ip = (attribute->precise_ip - 1U) & 3;
    else
        return false;
    return true;
}

static int open_one(struct named_event *event, int pid, uint32_t cpu, unsigned long flags,
                    descriptor_vector *descriptors)
{
    int descriptor;
    while ((descriptor = open_perf_event(&event->attribute, pid, (int)cpu, flags)) < 0)
        if ((errno != EINVAL && errno != EOPNOTSUPP) || !ask_for_less(event))
            return errno;
    vector_push(descriptors, (struct event_descriptor){descriptor, cpu});
    return 0;
}

// Threads times CPUs times events can be many. The command has been forked, and keeps the old limit.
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
    event->attribute.inherit = target_is_command(target) || target->options->pids.count;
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
    unsigned long flags = !event->attribute.inherit && scope >= 0 ? PERF_FLAG_PID_CGROUP : 0;
    size_t before = descriptors->count;
    int failure = 0;
    // A hybrid processor has some events on only some of its cores.
    for (size_t i = 0; i < cpus->count && (!failure || failure == ENOENT); i++)
        failure = open_one(event, scope, cpus->items[i], flags, descriptors);
    if (failure == ENOENT && descriptors->count > before)
        return 0;
    // A thread that has ended meanwhile may have passed the events on to a child.
    while (failure && failure != ESRCH && descriptors->count > before)
        close(descriptors->items[--descriptors->count].descriptor);
    return failure;
}

int open_on_target(struct named_event *event, const struct target *target, enum event_access access, bool per_cpu,
                   descriptor_vector *descriptors)
{
    event_adapt(event, target, access);
    index_vector threads = {0}, cpus = {0};
    for_each (pid, &target->processes)
        list_numbered(&threads, "/proc/%u/task", *pid);
    if (!target->options->pids.count)
        vector_push(&threads, (uint32_t)(event->attribute.inherit ? target->child : target->cgroup));
    if (per_cpu || !event->attribute.inherit)
        list_online_cpus(&cpus);
    else
        vector_push(&cpus, NONE);

    size_t before = descriptors->count;
    int failure = 0;
    for (size_t i = 0; i < threads.count && (!failure || failure == ESRCH); i++)
        failure = event_open(event, (int)threads.items[i], &cpus, descriptors);
    while (failure && failure != ESRCH && descriptors->count > before)
        close(descriptors->items[--descriptors->count].descriptor);
    vector_free(&threads);
    vector_free(&cpus);
    return descriptors->count > before ? 0 : failure ? failure : ESRCH;
}

bool happens_in_kernel(const struct perf_event_attr *attribute)
{
    return attribute->type == PERF_TYPE_SOFTWARE &&
           (attribute->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attribute->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

bool means_unsupported(int error_number)
{
    return error_number == ENOENT || error_number == EOPNOTSUPP || error_number == ENODEV || error_number == EINVAL ||
           error_number == ENXIO;
}

bool explain_open_failure(const struct named_event *event, const struct target *target, int error_number,
                          struct error *error)
{
    if (error_number == ESRCH)
        return fail(error, "the process has ended");
    if (means_unsupported(error_number))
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
    if (target->options->pids.count)
        return fail(error,
                    "%s: not permitted for that process. Run as its owner or as root; `perflame doctor` tells more",
                    event->name);
    return fail(error, "%s: not permitted%s. Run as root, or: sudo sysctl kernel.perf_event_paranoid=%d", event->name,
                target_is_command(target) ? "" : " on whole CPUs", event->tracepoint ? -1 : target_is_command(target));
}

void switch_events(const descriptor_vector *descriptors, bool on)
{
    for_each (event, descriptors)
        ioctl(event->descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void close_events(descriptor_vector *descriptors)
{
    for_each (event, descriptors)
        close(event->descriptor);
    vector_free(descriptors);
}
