#include "record/sampling.h"

#include "base/text.h"
#include "record/plan.h"
#include "record/ptrace_sampler.h"

#include <sys/ioctl.h>
#include <unistd.h>

// Each sample takes a whole copy's room in its ring, however small the stack.
enum { RING_FOR_COPIES = 32 << 20, RING_FOR_CHAINS = 2 << 20, ALL_RINGS = 1 << 30 };

#define REMEDY "`perflame doctor` shows how to allow it"

static bool refuse_without_events(struct error *error)
{
    return fail(error, "perf_event_open is forbidden here, and -e, -c, --off-cpu, --sched and lbr need it. " REMEDY);
}

static bool check_ptrace(struct sampling *sampling, struct error *error)
{
    const struct record_options *options = sampling->options;
    if (!target_is_command(sampling->target) && !options->target.pids.count)
        return fail(error, "perf_event_open is forbidden here, and -a and --cgroup need it. " REMEDY);
    bool only_time =
        !options->events.count || (options->events.count == 1 && starts_with(options->events.items[0], "cpu-clock"));
    if (!only_time || options->period || options->off_cpu || options->sched || options->call_graph == GRAPH_LBR)
        return refuse_without_events(error);
    bool allowed = options->target.pids.count || ptrace_may_attach(0);
    for_each (pid, &sampling->target->processes)
        allowed = allowed && ptrace_may_attach(*pid);
    return allowed || fail(error, "both perf_event_open and ptrace are forbidden here. " REMEDY);
}

static bool open_events(struct sampling *sampling, struct error *error)
{
    bool copies = false;
    for (size_t i = 0; i < sampling->list.events.count; i++) {
        struct named_event *event = &sampling->list.events.items[i];
        size_t first = sampling->descriptors.count;
        copies |= event->attribute.sample_stack_user > 0;
        event->attribute.watermark = true;
        event->attribute.wakeup_watermark = 512 << 10;
        int failure = open_on_target(event, sampling->target, sampling->access, true, &sampling->descriptors);
        if (failure)
            return explain_open_failure(event, sampling->target, failure, error);
        for (uint64_t id; first < sampling->descriptors.count; first++)
            if (ioctl(sampling->descriptors.items[first].descriptor, PERF_EVENT_IOC_ID, &id) == 0)
                vector_push(&sampling->events[i].ids, id);
    }
    size_t size = copies ? RING_FOR_COPIES : RING_FOR_CHAINS;
    while (size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS)
        size /= 2;
    sampling->lacks_rings = !rings_open(&sampling->rings, &sampling->descriptors, size, error);
    return !sampling->lacks_rings;
}

static bool prepare_events(struct sampling *sampling, struct error *error)
{
    bool by_ptrace = sampling->access == ACCESS_NONE;
    if ((by_ptrace && !check_ptrace(sampling, error)) ||
        !plan_events(&sampling->list, sampling->options, sampling->access, error))
        return false;
    // As in cpu-clock,cycles and cpu-clock/period=N/.
    if (by_ptrace && (sampling->list.events.count > 1 || !sampling->list.events.items[0].attribute.freq))
        return refuse_without_events(error);
    sampling->events = allocate(sampling->list.events.count, sizeof *sampling->events);
    if (by_ptrace)
        vector_push(&sampling->events[0].ids, 1);
    else if (!open_events(sampling, error))
        return false;
    for (size_t i = 0; i < sampling->list.events.count; i++) {
        sampling->events[i].attribute = sampling->list.events.items[i].attribute;
        sampling->events[i].name = sampling->list.events.items[i].name;
    }
    return true;
}

void sampling_close(struct sampling *sampling)
{
    rings_close(&sampling->rings);
    close_events(&sampling->descriptors);
    for (size_t i = 0; sampling->events && i < sampling->list.events.count; i++)
        vector_free(&sampling->events[i].ids);
    free(sampling->events);
    sampling->events = NULL;
    event_list_free(&sampling->list);
    sampling->list = (struct event_list){0};
}

// Other recorders may have locked all the memory that this user may, and a command must run all the same.
bool sampling_open(struct sampling *sampling, const struct record_options *options, const struct target *target,
                   struct error *error)
{
    sampling->options = options;
    sampling->target = target;
    sampling->access = probe_event_access();
    if (prepare_events(sampling, error))
        return true;
    if (!sampling->lacks_rings)
        return false;
    sampling_close(sampling);
    sampling->access = ACCESS_NONE;
    bool prepared = prepare_events(sampling, &(struct error){0});
    if (prepared)
        sampling->options->voice.warning("%s", error->message);
    return prepared;
}

const struct written_event *sampling_switch_event(const struct sampling *sampling)
{
    for (size_t i = sampling->list.events.count; i-- > 1;)
        if (equal_strings(sampling->events[i].name, "context-switches") &&
            sampling->events[i].attribute.sample_type & PERF_SAMPLE_CALLCHAIN)
            return &sampling->events[i];
    return NULL;
}
