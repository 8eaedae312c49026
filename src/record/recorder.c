#include "record/recorder.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "record/intel_pt.h"
#include "record/jit_switches.h"
#include "record/part.h"
#include "record/present_state.h"
#include "record/ptrace_sampler.h"
#include "record/sampling.h"

#include <sys/prctl.h>
#include <unistd.h>

// A process must still be there when its mappings are looked at, and what is killed should have written most.
#define ROUND_TIME (50 * NANOSECONDS_PER_MILLISECOND)

struct recorder {
    const struct record_options *options;
    struct jit_switches switches;
    struct target target;
    struct sampling sampling;
    struct file kallsyms;
    struct part *part, *previous_part;
    uint64_t period_end;
    struct record_result result;
    byte_buffer made_up;
};

static void tell_conditions(const struct recorder *recorder)
{
    const struct voice *voice = &recorder->options->voice;
    if (recorder->sampling.access == ACCESS_NONE)
        voice->warning(
            "%s, so sampling by ptrace at %llu Hz. Each sample stops its thread for a moment, which can make a long "
            "read or write return early, and the kernel's frames are missing. `perflame doctor` shows the remedy",
            recorder->sampling.lacks_rings ? "there are no sample buffers" : "perf_event_open is forbidden here",
            recorder->sampling.events[0].attribute.sample_freq);
    else if (recorder->sampling.access == ACCESS_USER)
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

// A thread that is blocked at the end has been so until now.
static void mark_end(struct recorder *recorder)
{
    if (!recorder->sampling.events[0].attribute.context_switch)
        return;
    put_switch_out(&recorder->made_up, 0, 0, clock_now(CLOCK_MONOTONIC));
    pipeline_feed(&recorder->part->pipeline, &recorder->made_up);
}

static void describe_kernel(struct recorder *recorder)
{
    struct record_pipeline *pipeline = &recorder->part->pipeline;
    const struct event_list *list = &recorder->sampling.list;
    if (recorder->sampling.access == ACCESS_KERNEL && file_open(&recorder->kallsyms, NULL, "/proc/kallsyms"))
        put_kernel_mappings(&recorder->made_up, recorder->kallsyms.bytes);
    pipeline->keeper.kallsyms = recorder->kallsyms.bytes;

    string_vector tracepoints = {0};
    for_each (event, &list->events)
        if (event->tracepoint)
            vector_push(&tracepoints, event->tracepoint);
    if (tracepoints.count)
        put_tracing_data(&pipeline->writer.features[FEATURE_TRACING_DATA], &list->tracefs, &tracepoints);
    vector_free(&tracepoints);
}

static void put_processes(byte_buffer *records, const index_vector *processes)
{
    for_each (pid, processes) {
        put_thread_names(records, *pid);
        put_mappings(records, *pid, 0, NULL);
    }
}

static void describe_target(struct recorder *recorder)
{
    const struct target *target = &recorder->target;
    byte_buffer *records = &recorder->made_up;
    if (target_is_command(target)) {
        uint32_t pid = (uint32_t)target->child;
        put_thread_name(records, pid, pid, base_name(target->options->command[0]), 0);
        put_thread_map(records, pid);
    } else if (target->options->pids.count) {
        put_processes(records, &target->processes);
        put_thread_map(records, target->options->pids.items[0]);
        if (recorder->sampling.events[0].attribute.context_switch)
            for_each (pid, &target->processes)
                put_blocked_threads(records, sampling_switch_event(&recorder->sampling), *pid);
    } else {
        index_vector all = {0};
        list_numbered(&all, "/proc");
        put_processes(records, &all);
        vector_free(&all);
    }
    pipeline_feed(&recorder->part->pipeline, records);
}

static void prepare_jit(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    struct jit_files *jit = &recorder->part->pipeline.keeper.jit;
    if (recorder->switches.settings.count && !recorder->switches.user_wants_maps &&
        !(jit->owns_all = target_is_command(&recorder->target)))
        table_intern(&jit->owned, &(uint32_t){(uint32_t)recorder->target.child});
    // A JVM that we start writes its map as it ends, which is too late for a period.
    recorder->part->asks_jvms = !options->leaves_jit_alone && (options->target.pids.count || options->every);
    if (recorder->part->asks_jvms) // now too, as they may be gone by the end
        for_each (pid, &recorder->target.processes)
            jit_files_ask_jvm(jit, *pid, &options->voice);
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
    struct part *next = part_create(options, recorder->sampling.events, recorder->sampling.list.events.count, &error);
    if (!next) {
        options->voice.warning("%s. Going on in %s", error.message, recorder->part->path);
        return;
    }
    mark_end(recorder);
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
        if (!(going = target_wait(&recorder->target, recorder->sampling.rings.wakeups, ROUND_TIME)))
            switch_events(&recorder->sampling.descriptors, false);
        rings_read(&recorder->sampling.rings, &pipeline->recording.header,
                   going ? clock_now(CLOCK_MONOTONIC) : UINT64_MAX,
                   (struct ring_round){pipeline_preview, pipeline_apply, pipeline_consume, pipeline});
        perf_writer_flush(&pipeline->writer);
    }
    mark_end(recorder);
    setpriority(PRIO_PROCESS, 0, 0);
    rings_close(&recorder->sampling.rings);
    close_events(&recorder->sampling.descriptors);
}

static void sample_by_ptrace(struct recorder *recorder)
{
    const struct perf_event_attr *attribute = &recorder->sampling.events[0].attribute;
    struct ptrace_sampler sampler = {
        .target = &recorder->target,
        .interval = MAX(NANOSECONDS_PER_SECOND / attribute->sample_freq, 1),
        .event = recorder->sampling.events,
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
    part_finish(part);
    target_finish(&recorder->target);
    recorder->result.exit_status = recorder->target.exit_status;
}

static bool run(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    if (!(recorder->part =
              part_create(options, recorder->sampling.events, recorder->sampling.list.events.count, error)))
        return false;
    if (recorder->sampling.access == ACCESS_NONE) // so that orphans can still be found
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    describe_kernel(recorder);
    prepare_jit(recorder);
    // After those, during which the rings would fill; and before the target is read, so that no change is missed.
    if (!target_is_command(&recorder->target))
        switch_events(&recorder->sampling.descriptors, true);
    describe_target(recorder);
    bool started = target_start(&recorder->target, error);
    if (started) {
        target_leave_streams(&recorder->target);
        recorder->period_end = clock_now(CLOCK_MONOTONIC) + options->every;
        tell_conditions(recorder);
        part_install(recorder->part);
        (recorder->sampling.access == ACCESS_NONE ? sample_by_ptrace : read_rings)(recorder);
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
    if (options->target.command && !options->target.pids.count && !options->leaves_jit_alone)
        jit_switches_choose(&recorder->switches, options->target.command);
    bool recorded = target_prepare(&recorder->target, &options->target, &recorder->switches.settings, error) &&
                    sampling_open(&recorder->sampling, options, &recorder->target, error) && run(recorder, error);
    *result = recorder->result;
    file_close(&recorder->kallsyms);
    sampling_close(&recorder->sampling);
    target_close(&recorder->target);
    jit_switches_free(&recorder->switches);
    vector_free(&recorder->made_up);
    free(recorder);
    return recorded;
}
