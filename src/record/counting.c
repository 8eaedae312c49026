#include "record/counting.h"

#include "base/clock.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#define USUAL_EVENTS "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

struct counter {
    enum count_state state;
    descriptor_vector descriptors;
    struct reading *readings;   // the last, by descriptor
    double sum, sum_of_squares; // over the runs
};

struct counting {
    const struct count_options *options;
    enum event_access access;
    struct event_list list;
    struct counter *counters;
    struct counts counts;
    struct counter elapsed;
};

void count_add(struct count *count, struct reading before, struct reading after, struct reading *sum)
{
    uint64_t enabled = after.enabled - before.enabled, running = after.running - before.running;
    if (running)
        count->value += (double)(after.value - before.value) * ((double)enabled / (double)running);
    sum->enabled += enabled;
    sum->running += running;
    count->running = sum->enabled ? (double)sum->running / (double)sum->enabled : 1;
    count->state = sum->enabled && !sum->running ? NOT_COUNTED : COUNTED;
}

static bool open_counters(struct counting *counting, const struct target *target, struct error *error)
{
    if (counting->access == ACCESS_NONE && (!target_is_command(target) || counting->options->interval))
        return fail(error, "perf_event_open is forbidden here. `perflame doctor` shows how to allow it");
    for (size_t i = 0; i < counting->list.events.count; i++) {
        struct named_event *event = &counting->list.events.items[i];
        struct counter *counter = &counting->counters[i];
        counter->state = NOT_PERMITTED;
        if (counting->access == ACCESS_NONE ||
            (counting->access == ACCESS_USER && happens_in_kernel(&event->attribute)))
            continue;
        event->attribute.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        int failure = open_on_target(event, target, counting->access, false, &counter->descriptors);
        if (failure && !means_unsupported(failure))
            return explain_open_failure(event, target, failure, error);
        counter->state = failure ? NOT_SUPPORTED : COUNTED;
        counter->readings = allocate(counter->descriptors.count, sizeof *counter->readings);
    }
    for (size_t i = 0; i < counting->list.events.count && !target_is_command(target); i++)
        switch_events(&counting->counters[i].descriptors, true);
    return true;
}

static void read_counters(struct counting *counting)
{
    for (size_t i = 0; i < counting->list.events.count; i++) {
        struct counter *counter = &counting->counters[i];
        struct count *count = &counting->counts.events.items[i];
        struct reading sum = {0}, now;
        count->value = 0;
        count->state = counter->state;
        for (size_t j = 0; j < counter->descriptors.count; j++) {
            if (read(counter->descriptors.items[j].descriptor, &now, sizeof now) != sizeof now)
                continue;
            count_add(count, counter->readings[j], now, &sum);
            counter->readings[j] = now;
        }
    }
}

// The kernel tells any parent this much about its child.
static void fill_from_usage(struct counts *counts, const struct rusage *usage)
{
    for_each (count, &counts->events) {
        if (count->state != NOT_PERMITTED || count->type != PERF_TYPE_SOFTWARE)
            continue;
        if (count->config <= PERF_COUNT_SW_TASK_CLOCK)
            count->value = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1e9 +
                           (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e3;
        else if (count->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
            count->value = (double)(usage->ru_nvcsw + usage->ru_nivcsw);
        else if (count->config == PERF_COUNT_SW_PAGE_FAULTS)
            count->value = (double)(usage->ru_minflt + usage->ru_majflt);
        else
            continue;
        count->state = COUNTED;
        count->running = 1;
    }
}

static void follow(struct counting *counting, struct target *target, uint64_t start)
{
    const struct count_options *options = counting->options;
    uint64_t last = start, next = options->interval ? start + options->interval : UINT64_MAX;
    for (bool going = true; going;) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        going = target_wait(target, -1, MIN(next - MIN(now, next), NANOSECONDS_PER_SECOND / 100));
        if ((now = clock_now(CLOCK_MONOTONIC)) < next && going)
            continue;
        read_counters(counting);
        counting->counts.seconds = (double)(now - last) / 1e9;
        last = now;
        if (options->interval) {
            counting->counts.ends_at = (double)(now - start) / 1e9;
            options->show(options->context, &counting->counts);
            next += (now - MIN(now, next)) / options->interval * options->interval + options->interval;
        }
    }
}

static void add_run(struct counter *counter, double value)
{
    counter->sum += value;
    counter->sum_of_squares += value * value;
}

// `*go_on` becomes false if the user has had enough.
static bool count_once(struct counting *counting, int *exit_status, bool *go_on, struct error *error)
{
    struct target target;
    bool started =
        target_prepare(&target, &counting->options->target, NULL, error) && open_counters(counting, &target, error);
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    if (started && (started = target_start(&target, error))) {
        follow(counting, &target, start);
        target_finish(&target);
        if (target_is_command(&target))
            fill_from_usage(&counting->counts, &target.usage);
        *exit_status = *exit_status ? *exit_status : target.exit_status;
        *go_on = !target.interrupted;
        counting->counts.runs++;
        add_run(&counting->elapsed, counting->counts.seconds);
    } else {
        *exit_status = target.exit_status;
    }
    for (size_t i = 0; i < counting->list.events.count; i++) {
        add_run(&counting->counters[i], counting->counts.events.items[i].value);
        close_events(&counting->counters[i].descriptors);
        free(counting->counters[i].readings);
        counting->counters[i].readings = NULL;
    }
    target_close(&target);
    return started;
}

static void average(const struct counter *counter, double runs, double *mean, double *spread)
{
    *mean = counter->sum / runs;
    *spread = runs > 1 ? sqrt(MAX(counter->sum_of_squares / runs - *mean * *mean, 0) / (runs - 1)) : 0;
}

bool count_events(const struct count_options *options, int *exit_status, struct error *error)
{
    struct counting counting = {.options = options, .access = probe_event_access()};
    bool counted = options->events.count || event_list_add(&counting.list, USUAL_EVENTS, error), go_on = true;
    for_each (names, &options->events)
        counted = counted && event_list_add(&counting.list, *names, error);
    for_each (event, &counting.list.events)
        vector_push(
            &counting.counts.events,
            (struct count){.name = event->name, .type = event->attribute.type, .config = event->attribute.config});
    counting.counters = allocate(counting.list.events.count, sizeof *counting.counters);
    *exit_status = 0;
    while (counted && go_on && counting.counts.runs < MAX(options->runs, 1))
        counted = count_once(&counting, exit_status, &go_on, error);
    if (counted && counting.access != ACCESS_KERNEL)
        options->voice.notice("%s. `perflame doctor` shows how to count more",
                              counting.access == ACCESS_USER
                                  ? "events in the kernel are not counted"
                                  : "perf_event_open is forbidden here, so these are from getrusage");
    if (counted && !options->interval) {
        average(&counting.elapsed, counting.counts.runs, &counting.counts.seconds, &counting.counts.seconds_spread);
        for (size_t i = 0; i < counting.counts.events.count; i++)
            average(&counting.counters[i], counting.counts.runs, &counting.counts.events.items[i].value,
                    &counting.counts.events.items[i].spread);
        options->show(options->context, &counting.counts);
    }
    free(counting.counters);
    vector_free(&counting.counts.events);
    event_list_free(&counting.list);
    return counted;
}
