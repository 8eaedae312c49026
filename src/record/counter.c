#include "record/counter.h"

#include "base/system.h"

#include <unistd.h>

// An event that some kinds of core lack is enabled wherever the thread runs, so scaling it by that time would invent
// counts. A software event that is bound to a CPU runs just while the thread is there, which gives the right time.
static int open_core_clocks(struct event_counter *counter, const struct named_event *event, int tid)
{
    struct named_event clock = {.attribute = {.type = PERF_TYPE_SOFTWARE,
                                              .size = sizeof clock.attribute,
                                              .config = PERF_COUNT_SW_TASK_CLOCK,
                                              .read_format = event->attribute.read_format,
                                              .disabled = event->attribute.disabled,
                                              .enable_on_exec = event->attribute.enable_on_exec,
                                              .inherit = true,
                                              .exclude_kernel = true,
                                              .exclude_hv = true}};
    AUTO_FREE index_vector cpus = {0};
    for_each (core, &event->core_pmus)
        if (event_is_for_core(event, core))
            vector_append(&cpus, core->cpus, core->cpu_count);
    int failure = event_open(&clock, tid, &cpus, &counter->descriptors);
    return failure;
}

static int open_event(struct event_counter *counter, struct named_event *event, int scope, bool per_cpu,
                      const struct event_counter *leader)
{
    AUTO_FREE index_vector cpus = {0};
    if (per_cpu)
        list_online_cpus(&cpus);
    else
        vector_push(&cpus, NONE);
    descriptor_vector leaders = {.items = leader ? leader->descriptors.items : NULL,
                                 .count = leader ? leader->event_count : 0};
    int failure = event_open_in_group(event, scope, &cpus, &leaders, &counter->descriptors);
    return failure;
}

int counter_open(struct event_counter *counter, struct named_event *event, int scope)
{
    return counter_open_in_group(counter, event, scope, NULL);
}

int counter_open_in_group(struct event_counter *counter, struct named_event *event, int scope,
                          const struct event_counter *leader)
{
    struct perf_event_attr *attribute = &event->attribute;
    attribute->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    // Enabling it later could miss a copy that a fork is making at that moment.
    attribute->disabled = attribute->enable_on_exec;
    counter->follows_thread = attribute->inherit;
    int failure = open_event(counter, event, scope, !attribute->inherit, leader);
    // An older kernel lets only the CPU choose the kind of core.
    if (attribute->inherit && event->core_pmus.count && event_error_is_unsupported(failure)) {
        event->refusing_cores = 0;
        failure = open_event(counter, event, scope, true, leader);
    }
    counter->event_count = counter->descriptors.count;
    if (!failure && attribute->inherit && event->core_pmus.count && (event->pmu || event->refusing_cores))
        failure = open_core_clocks(counter, event, scope);
    // A member that joins a running group may not start until the group is next scheduled.
    if (!failure && leader && !attribute->enable_on_exec) {
        event_descriptors_switch(&leader->descriptors, false);
        event_descriptors_switch(&leader->descriptors, true);
    }
    if (failure)
        counter_close(counter);
    else
        counter->last = allocate(counter->descriptors.count, sizeof *counter->last);
    return failure;
}

static struct counter_reading read_change(struct event_counter *counter, size_t index)
{
    struct counter_reading before = counter->last[index], now;
    if (read(counter->descriptors.items[index].descriptor, &now, sizeof now) != sizeof now)
        return (struct counter_reading){0};
    counter->last[index] = now;
    return (struct counter_reading){now.value - before.value, now.enabled - before.enabled,
                                    now.running - before.running};
}

void counter_read(struct event_counter *counter, counter_reading_vector *changes)
{
    if (!counter->follows_thread) {
        for (size_t i = 0; i < counter->event_count; i++)
            vector_push(changes, read_change(counter, i));
        return;
    }
    // A thread has a descriptor for each kind of core. All are enabled while it runs, and they take turns at running.
    struct counter_reading sum = {.enabled = UINT64_MAX};
    for (size_t i = 0; i < counter->event_count; i++) {
        struct counter_reading change = read_change(counter, i);
        sum.value += change.value;
        sum.running += change.running;
        sum.enabled = MIN(sum.enabled, change.enabled);
    }
    if (counter->descriptors.count > counter->event_count)
        sum.enabled = 0;
    for (size_t i = counter->event_count; i < counter->descriptors.count; i++)
        sum.enabled += read_change(counter, i).running;
    // The descriptors are not read at one instant.
    sum.enabled = MAX(sum.enabled, sum.running);
    vector_push(changes, sum);
}

void counter_close(struct event_counter *counter)
{
    event_descriptors_close(&counter->descriptors);
    free(counter->last);
    *counter = (struct event_counter){0};
}
