#include "record/counting.h"

#include "base/clock.h"
#include "base/table.h"
#include "record/counter_attach.h"

#include <math.h>

#define USUAL_EVENTS "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

// These sums over the runs give a mean and its standard error.
struct moments {
    double sum, sum_of_squares;
};

struct counted_event {
    enum count_state state;
    struct event_counter whole; // unless it is counted on each thread of running processes
    struct moments moments;
};

struct counted_thread {
    uint32_t tid;
    struct event_counter *counters; // by event, or NULL while the thread has none
};

struct counting {
    const struct count_options *options;
    enum event_access access;
    struct event_list list;
    struct counted_event *events; // as many as the list has
    TABLE(struct counted_thread) threads;
    size_t failed_event;
    struct event_counts counts;
    struct moments elapsed;
};

void event_count_add(struct event_count *count, struct counter_reading change, struct counter_reading *sum)
{
    if (change.running)
        count->value += (double)change.value * ((double)change.enabled / (double)change.running);
    sum->enabled += change.enabled;
    sum->running += change.running;
    count->running = sum->enabled ? (double)sum->running / (double)sum->enabled : 1;
    count->state = sum->enabled && !sum->running ? NOT_COUNTED : COUNTED;
}

static bool is_uncore(const struct named_event *event)
{
    return event->pmu && event->pmu->is_uncore;
}

// `thread` is NULL for the counters that are not of one thread.
static struct event_counter *counter_at(struct counting *counting, struct counted_thread *thread, size_t index)
{
    return thread ? &thread->counters[index] : &counting->events[index].whole;
}

// Returns the first open counter among the earlier events of this one's group, or NULL.
static const struct event_counter *find_leader(struct counting *counting, struct counted_thread *thread, size_t index)
{
    const struct event_counter *leader = NULL;
    while (counting->list.events.items[index].joins_group) {
        const struct event_counter *earlier = counter_at(counting, thread, --index);
        leader = earlier->event_count ? earlier : leader;
    }
    return leader;
}

// Returns 0 or an errno. An event that this machine lacks is no failure.
static int open_counter(struct counting *counting, struct counted_thread *thread, size_t index, int scope)
{
    if (counting->events[index].state != COUNTED)
        return 0;
    int failure = counter_open_in_group(counter_at(counting, thread, index), &counting->list.events.items[index], scope,
                                        find_leader(counting, thread, index));
    if (event_error_is_unsupported(failure)) {
        counting->events[index].state = NOT_SUPPORTED;
        return 0;
    }
    if (failure)
        counting->failed_event = index;
    return failure;
}

static void close_thread(void *context, uint32_t tid)
{
    struct counting *counting = context;
    struct counted_thread *thread = table_entry(&counting->threads, &tid);
    for (size_t i = 0; thread->counters && i < counting->list.events.count; i++)
        counter_close(&thread->counters[i]);
    free(thread->counters);
    thread->counters = NULL;
}

static int open_thread(void *context, uint32_t tid)
{
    struct counting *counting = context;
    struct counted_thread *thread = table_entry(&counting->threads, &tid);
    thread->counters = allocate(counting->list.events.count, sizeof *thread->counters);
    int failure = 0;
    for (size_t i = 0; i < counting->list.events.count && !failure; i++)
        if (!is_uncore(&counting->list.events.items[i]))
            failure = open_counter(counting, thread, i, (int)tid);
    if (failure)
        close_thread(counting, tid);
    return failure;
}

static int open_on_processes(struct counting *counting, const struct target *target)
{
    struct attach_result result =
        counter_attach(&target->processes, (struct attach_callbacks){open_thread, close_thread, counting});
    const struct logger *logger = &counting->options->logger;
    if (!result.failure && result.refused_pid)
        logger->warning("some descendants, such as process %u, may not be measured by this user and are not counted. "
                        "Run as root to count them",
                        result.refused_pid);
    if (!result.failure && result.is_incomplete)
        logger->warning("threads start so often that those born in the last moment of attaching may not be counted");
    return result.failure;
}

static bool open_counters(struct counting *counting, const struct target *target, struct error *error)
{
    if (counting->access == ACCESS_NONE && (!target_is_command(target) || counting->options->interval))
        return fail(error, "perf_event_open is forbidden here. `perflame doctor` shows how to allow it");
    int failure = 0;
    for (size_t i = 0; i < counting->list.events.count && !failure; i++) {
        struct named_event *event = &counting->list.events.items[i];
        bool is_permitted = counting->access == ACCESS_KERNEL ||
                            (counting->access == ACCESS_USER && !event_happens_in_kernel(&event->attribute));
        counting->events[i].state = is_permitted ? COUNTED : NOT_PERMITTED;
        // An uncore PMU belongs to no thread or cgroup, and refuses to tell user space from the kernel.
        if (is_uncore(event)) {
            failure = open_counter(counting, NULL, i, -1);
            continue;
        }
        event_adapt(event, target, counting->access);
        if (!target->options->pids.count)
            failure = open_counter(counting, NULL, i, target_is_command(target) ? target->child : target->cgroup);
    }
    if (!failure && target->options->pids.count)
        failure = open_on_processes(counting, target);
    return !failure ||
           event_explain_failure(&counting->list.events.items[counting->failed_event], target, failure, error);
}

static void close_counters(struct counting *counting)
{
    for (size_t i = 0; i < counting->threads.count; i++)
        close_thread(counting, counting->threads.items[i].tid);
    table_free(&counting->threads);
    for (size_t i = 0; i < counting->list.events.count; i++)
        counter_close(&counting->events[i].whole);
}

// Sets the counts to what has happened since the last call.
static void read_counters(struct counting *counting)
{
    AUTO_FREE counter_reading_vector changes = {0};
    for (size_t i = 0; i < counting->list.events.count; i++) {
        changes.count = 0;
        counter_read(&counting->events[i].whole, &changes);
        for_each (thread, &counting->threads)
            if (thread->counters)
                counter_read(&thread->counters[i], &changes);
        struct event_count *count = &counting->counts.events.items[i];
        struct counter_reading sum = {0};
        count->value = 0;
        count->state = counting->events[i].state;
        for_each (change, &changes)
            event_count_add(count, *change, &sum);
        if (count->is_fractional)
            count->value *= counting->list.events.items[i].scale;
    }
}

// The kernel tells any parent this much about its child.
static void fill_from_usage(struct event_counts *counts, const struct target *target)
{
    const struct rusage *usage = &target->usage;
    for_each (count, &counts->events) {
        if (count->state != NOT_PERMITTED || count->type != PERF_TYPE_SOFTWARE)
            continue;
        if (count->config <= PERF_COUNT_SW_TASK_CLOCK)
            count->value = (double)target_command_time(target);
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

static void add_run(struct moments *moments, double value)
{
    moments->sum += value;
    moments->sum_of_squares += value * value;
}

// `*go_on` becomes false if the user has had enough.
static bool count_once(struct counting *counting, int *exit_status, bool *go_on, struct error *error)
{
    struct target target;
    bool started =
        target_prepare(&target, &counting->options->target, NULL, error) && open_counters(counting, &target, error);
    if (started)
        read_counters(counting); // what was counted while the others were being opened is left out
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    if (started && (started = target_start(&target, error))) {
        follow(counting, &target, start);
        target_finish(&target);
        if (target_is_command(&target))
            fill_from_usage(&counting->counts, &target);
        *exit_status = *exit_status ? *exit_status : target.exit_status;
        *go_on = !target.interrupted;
        counting->counts.runs++;
        add_run(&counting->elapsed, counting->counts.seconds);
    } else {
        *exit_status = target.exit_status;
    }
    for (size_t i = 0; i < counting->list.events.count; i++)
        add_run(&counting->events[i].moments, counting->counts.events.items[i].value);
    close_counters(counting);
    target_close(&target);
    return started;
}

static void average(const struct moments *moments, double runs, double *mean, double *spread)
{
    *mean = moments->sum / runs;
    *spread = runs > 1 ? sqrt(MAX(moments->sum_of_squares / runs - *mean * *mean, 0) / (runs - 1)) : 0;
}

static void tell_coverage(const struct counting *counting)
{
    const struct count_options *options = counting->options;
    bool is_whole_machine = options->target.whole_machine && !options->target.pids.count && !options->target.cgroup;
    for (size_t i = 0; i < counting->list.events.count; i++) {
        const struct named_event *event = &counting->list.events.items[i];
        if (counting->events[i].state == COUNTED && event->refusing_cores)
            options->logger.notice("%s is counted only on the kinds of core that have it", event->name);
        if (counting->events[i].state == COUNTED && is_uncore(event) && !is_whole_machine)
            options->logger.notice("%s is counted for the whole machine, as its PMU cannot tell programs apart",
                                   event->name);
    }
    if (counting->access != ACCESS_KERNEL)
        options->logger.notice("%s. `perflame doctor` shows how to count more",
                               counting->access == ACCESS_USER
                                   ? "events in the kernel are not counted"
                                   : "perf_event_open is forbidden here, so these are from getrusage");
}

bool count_events(const struct count_options *options, int *exit_status, struct error *error)
{
    struct counting counting = {.options = options, .access = event_probe_access()};
    bool counted = options->events.count || event_list_add(&counting.list, USUAL_EVENTS, error), go_on = true;
    for_each (names, &options->events)
        counted = counted && event_list_add(&counting.list, *names, error);
    for_each (event, &counting.list.events)
        vector_push(&counting.counts.events, (struct event_count){.name = event->name,
                                                                  .type = event->attribute.type,
                                                                  .config = event->attribute.config,
                                                                  .unit = event->unit,
                                                                  .is_fractional = event->scale > 0});
    counting.events = allocate(counting.list.events.count, sizeof *counting.events);
    *exit_status = 0;
    while (counted && go_on && counting.counts.runs < MAX(options->runs, 1))
        counted = count_once(&counting, exit_status, &go_on, error);
    if (counted)
        tell_coverage(&counting);
    if (counted && !options->interval) {
        average(&counting.elapsed, counting.counts.runs, &counting.counts.seconds, &counting.counts.seconds_spread);
        for (size_t i = 0; i < counting.counts.events.count; i++)
            average(&counting.events[i].moments, counting.counts.runs, &counting.counts.events.items[i].value,
                    &counting.counts.events.items[i].spread);
        options->show(options->context, &counting.counts);
    }
    free(counting.events);
    vector_free(&counting.counts.events);
    event_list_free(&counting.list);
    return counted;
}
