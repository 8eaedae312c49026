#include "record/recorder.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "record/intel_pt.h"
#include "record/jit_switches.h"
#include "record/part.h"
#include "record/plan.h"
#include "record/present_state.h"
#include "record/ptrace_sampler.h"
#include "record/rings.h"

#include <sys/ioctl.h>
#include <unistd.h>

// A process must still be there when its mappings are looked at, and what is killed should have written most.
#define ROUND_TIME (50 * NANOSECONDS_PER_MILLISECOND)

// Each sample takes a whole copy's room in its ring, however small the stack.
enum { RING_FOR_COPIES = 32 << 20, RING_FOR_CHAINS = 2 << 20, ALL_RINGS = 1 << 30, SAMPLE_WITHOUT_STACK = 256 };

struct recorder {
    const struct record_options *options;
    enum event_access access;
    struct jit_switches switches;
    struct target target;
    struct event_list list;
    struct written_event *events;
    descriptor_vector descriptors;
    struct rings rings;
    struct file kallsyms;
    struct part *part, *previous_part;
    uint64_t period_end;
    struct record_result result;
    byte_buffer made_up;
};

static bool check_ptrace(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    const char *remedy = "`perflame doctor` shows how to allow it";
    if (!target_is_command(&recorder->target) && !options->target.pids.count)
        return fail(error, "perf_event_open is forbidden here, and -a and --cgroup need it. %s", remedy);
    bool only_time =
        !options->events.count || (options->events.count == 1 && starts_with(options->events.items[0], "cpu-clock"));
    if (!only_time || options->period || options->off_cpu || options->sched || options->call_graph == GRAPH_LBR)
        return fail(error, "perf_event_open is forbidden here, and -e, -c, --off-cpu, --sched and lbr need it. %s",
                    remedy);
    bool allowed = options->target.pids.count || ptrace_may_attach(0);
    for_each (pid, &recorder->target.processes)
        allowed = allowed && ptrace_may_attach(*pid);
    return allowed || fail(error, "both perf_event_open and ptrace are forbidden here. %s", remedy);
}

static bool open_events(struct recorder *recorder, struct error *error)
{
    bool copies = false;
    for (size_t i = 0; i < recorder->list.events.count; i++) {
        struct named_event *event = &recorder->list.events.items[i];
        size_t first = recorder->descriptors.count;
        copies |= event->attribute.sample_stack_user > 0;
        event->attribute.watermark = true;
        event->attribute.wakeup_watermark = 512 << 10;
        int failure = open_on_target(event, &recorder->target, recorder->access, true, &recorder->descriptors);
        if (failure)
            return explain_open_failure(event, &recorder->target, failure, error);
        for (uint64_t id; first < recorder->descriptors.count; first++)
            if (ioctl(recorder->descriptors.items[first].descriptor, PERF_EVENT_IOC_ID, &id) == 0)
                vector_push(&recorder->events[i].ids, id);
    }
    size_t size = copies ? RING_FOR_COPIES : RING_FOR_CHAINS;
    while (size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS)
        size /= 2;
    return rings_open(&recorder->rings, &recorder->descriptors, size, error);
}

static bool prepare_events(struct recorder *recorder, struct error *error)
{
    bool by_ptrace = recorder->access == ACCESS_NONE;
    if ((by_ptrace && !check_ptrace(recorder, error)) ||
        !plan_events(&recorder->list, recorder->options, recorder->access, error))
        return false;
    recorder->events = allocate(recorder->list.events.count, sizeof *recorder->events);
    if (by_ptrace)
        vector_push(&recorder->events[0].ids, 1);
    else if (!open_events(recorder, error))
        return false;
    for (size_t i = 0; i < recorder->list.events.count; i++) {
        recorder->events[i].attribute = recorder->list.events.items[i].attribute;
        recorder->events[i].name = recorder->list.events.items[i].name;
    }
    return true;
}

static void tell_conditions(const struct recorder *recorder)
{
    const struct voice *voice = &recorder->options->voice;
    if (recorder->access == ACCESS_NONE)
        voice->warning(
            "perf_event_open is forbidden here, so sampling by ptrace at %llu Hz. Each sample stops its thread for a "
            "moment, and the kernel's frames are missing. `perflame doctor` shows how to allow it",
            recorder->events[0].attribute.sample_freq);
    else if (recorder->access == ACCESS_USER)
        voice->notice("recording user space only. For time in the kernel too, run as root, or: sudo sysctl "
                      "kernel.perf_event_paranoid=1");
    text_buffer names = {0};
    for_each (setting, &recorder->switches.settings)
        text_format(&names, "%s%.*s", names.count ? ", " : "", (int)strcspn(*setting, "="), *setting);
    if (names.count)
        voice->notice("set %s so that JIT code has names (--no-jit leaves them alone)", names.items);
    if (!recorder->options->target.command && !recorder->options->target.duration)
        voice->notice("recording; Ctrl-C ends it");
    vector_free(&names);
}

static void describe_present(struct recorder *recorder)
{
    const struct target_options *target = &recorder->options->target;
    struct record_pipeline *pipeline = &recorder->part->pipeline;
    if (recorder->access == ACCESS_KERNEL && file_open(&recorder->kallsyms, NULL, "/proc/kallsyms"))
        put_kernel_mappings(&recorder->made_up, recorder->kallsyms.bytes);
    pipeline->keeper.kallsyms = recorder->kallsyms.bytes;
    if (!target_is_command(&recorder->target)) // only now, as the rings would fill while kallsyms is read
        switch_events(&recorder->descriptors, true);
    index_vector processes = {0};
    if (!target->pids.count && !target_is_command(&recorder->target))
        list_numbered(&processes, "/proc");
    for_each (pid, target->pids.count ? &recorder->target.processes : &processes) {
        put_thread_names(&recorder->made_up, *pid);
        put_mappings(&recorder->made_up, *pid, 0, NULL);
    }
    if (target_is_command(&recorder->target))
        put_thread_name(&recorder->made_up, (uint32_t)recorder->target.child, (uint32_t)recorder->target.child,
                        base_name(target->command[0]), 0);
    vector_free(&processes);
    pipeline_feed(pipeline, &recorder->made_up);

    string_vector tracepoints = {0};
    for_each (event, &recorder->list.events)
        if (event->tracepoint)
            vector_push(&tracepoints, event->tracepoint);
    if (tracepoints.count)
        put_tracing_data(&pipeline->writer.features[FEATURE_TRACING_DATA], &recorder->list.tracefs, &tracepoints);
    vector_free(&tracepoints);
}

// Between two rounds, so that each record goes to exactly one file.
static void end_period_if_due(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!options->every || now < recorder->period_end ||
        (recorder->previous_part && !atomic_load(&recorder->previous_part->finished)))
        return;
    recorder->period_end += ((now - recorder->period_end) / options->every + 1) * options->every;
    struct error error;
    struct part *next = part_create(options, recorder->events, recorder->list.events.count, &error);
    if (!next) {
        options->voice.warning("%s. Going on in %s", error.message, recorder->part->path);
        return;
    }
    part_install(next);
    part_hand_over(recorder->part, next);
    part_free(recorder->previous_part, &recorder->result);
    part_finish_in_background(recorder->previous_part = recorder->part);
    recorder->part = next;
}

static void read_rings(struct recorder *recorder)
{
    setpriority(PRIO_PROCESS, 0, -10); // where we may; a recorder that waits for a CPU loses samples
    for (bool going = true; going && !recorder->part->pipeline.writer.failure;) {
        end_period_if_due(recorder);
        struct record_pipeline *pipeline = &recorder->part->pipeline;
        if (!(going = target_wait(&recorder->target, recorder->rings.wakeups, ROUND_TIME)))
            switch_events(&recorder->descriptors, false);
        rings_read(&recorder->rings, &pipeline->recording.header, going ? clock_now(CLOCK_MONOTONIC) : UINT64_MAX,
                   (struct ring_round){pipeline_preview, pipeline_apply, pipeline_consume, pipeline});
        perf_writer_flush(&pipeline->writer);
    }
    setpriority(PRIO_PROCESS, 0, 0);
    rings_close(&recorder->rings);
    close_events(&recorder->descriptors);
}

static void sample_by_ptrace(struct recorder *recorder)
{
    const struct perf_event_attr *attribute = &recorder->events[0].attribute;
    struct ptrace_sampler sampler = {
        .target = &recorder->target,
        .interval = NANOSECONDS_PER_SECOND / attribute->sample_freq,
        .copy_size = MIN(attribute->sample_stack_user, LARGEST_STACK_COPY - SAMPLE_WITHOUT_STACK),
    };
    uint64_t start = clock_now(CLOCK_MONOTONIC), flushed = start;
    while (!recorder->part->pipeline.writer.failure) {
        end_period_if_due(recorder);
        struct record_pipeline *pipeline = &recorder->part->pipeline;
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        if (!target_wait(&recorder->target, -1, sampler.interval - (now - start) % sampler.interval))
            break;
        // The stop that we caused has woken us once more.
        if ((clock_now(CLOCK_MONOTONIC) - start) / sampler.interval == (now - start) / sampler.interval)
            continue;
        ptrace_sampler_tick(&sampler, &recorder->made_up);
        pipeline_feed(pipeline, &recorder->made_up);
        if (now - flushed > ROUND_TIME) {
            perf_writer_flush(&pipeline->writer);
            flushed = now;
        }
    }
    if (sampler.stops)
        recorder->options->voice.notice("a sample held its thread for %s on average",
                                        as_duration(sampler.time_stopped / sampler.stops).text);
    ptrace_sampler_free(&sampler);
}

static void finish(struct recorder *recorder)
{
    struct part *part = recorder->part;
    if (part->pipeline.writer.failure)
        recorder->options->voice.warning("%s: cannot write any more: %s. What was written can be read%s", part->path,
                                         strerror(part->pipeline.writer.failure),
                                         recorder->target.child ? ", and the command runs on" : "");
    // A runtime may write its map as it ends.
    if (recorder->target.child && target_is_command(&recorder->target))
        target_finish(&recorder->target);
    part_free(recorder->previous_part, &recorder->result);
    part->removes_maps = recorder->switches.settings.count && !recorder->switches.user_wants_maps;
    part_finish(part);
    target_finish(&recorder->target);
    recorder->result.exit_status = recorder->target.exit_status;
}

static bool run(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    if (!(recorder->part = part_create(options, recorder->events, recorder->list.events.count, error)))
        return false;
    // One that we start writes its map as it ends, which is too late for a period.
    recorder->part->asks_jvms = !options->leaves_jit_alone && (options->target.pids.count || options->every);
    describe_present(recorder);
    bool started = target_start(&recorder->target, error);
    if (started) {
        recorder->period_end = clock_now(CLOCK_MONOTONIC) + options->every;
        tell_conditions(recorder);
        part_install(recorder->part);
        (recorder->access == ACCESS_NONE ? sample_by_ptrace : read_rings)(recorder);
        finish(recorder);
    }
    part_free(recorder->part, &recorder->result);
    return started;
}

bool record(const struct record_options *options, struct record_result *result, struct error *error)
{
    if (asks_for_intel_pt(options))
        return record_intel_pt(options, result, error);
    struct recorder *recorder = allocate(1, sizeof *recorder);
    recorder->options = options;
    recorder->access = probe_event_access();
    if (options->target.command && !options->target.pids.count && !options->leaves_jit_alone)
        jit_switches_choose(&recorder->switches, options->target.command);
    bool recorded = target_prepare(&recorder->target, &options->target, &recorder->switches.settings, error) &&
                    prepare_events(recorder, error) && run(recorder, error);
    *result = recorder->result;
    file_close(&recorder->kallsyms);
    rings_close(&recorder->rings);
    close_events(&recorder->descriptors);
    for (size_t i = 0; recorder->events && i < recorder->list.events.count; i++)
        vector_free(&recorder->events[i].ids);
    free(recorder->events);
    event_list_free(&recorder->list);
    target_close(&recorder->target);
    jit_switches_free(&recorder->switches);
    vector_free(&recorder->made_up);
    free(recorder);
    return recorded;
}
