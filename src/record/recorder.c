#include "record/recorder.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "record/backend.h"
#include "record/blocked_thread.h"
#include "record/event_plan.h"
#include "record/heap/sampler.h"
#include "record/inherited.h"
#include "record/intel_pt.h"
#include "record/jit_switches.h"
#include "record/segment.h"
#include "record/synthesize.h"
#include "record/trace/tracing.h"

#include <unistd.h>

// A recorder that is killed should have written most of what it had.
#define FLUSH_INTERVAL (50 * NANOSECONDS_PER_MILLISECOND)

struct recorder {
    const struct record_options *options;
    struct jit_switches switches;
    struct target target;
    struct tracer tracer;
    struct cpu_account account;
    struct deep_stacks deep_stacks;
    struct tracing *tracing;                 // NULL without --trace
    const struct backend_type *backend_type; // NULL unless the back end is still to be stopped
    struct backend backend;
    struct heap_sampler heap;
    size_t event_count; // in the back end's `events`, where the heap's follows its own
    struct kernel_symbols kernel_symbols;
    struct output_segment *segment, *previous_segment;
    uint64_t period_end;
    bool has_told_of_dropped;
    struct record_result result;
    byte_buffer synthesized;
};

static void stop_backend(struct recorder *recorder)
{
    if (recorder->backend_type)
        recorder->backend_type->stop(&recorder->backend);
    recorder->backend_type = NULL;
}

static void close_backend(struct recorder *recorder)
{
    struct backend *backend = &recorder->backend;
    stop_backend(recorder);
    for (size_t i = 0; backend->events && i < backend->list.events.count; i++)
        vector_free(&backend->events[i].ids);
    free(backend->events);
    event_list_free(&backend->list);
    *backend = (struct backend){0};
}

static bool choose_backend(struct recorder *recorder, struct error *error)
{
    static const struct backend_type *const types[] = {&dump_backend, &perf_event_backend, &ptrace_backend};
    struct backend *backend = &recorder->backend;
    enum backend_probe result = BACKEND_UNAVAILABLE;
    for (size_t i = 0; i < COUNT_OF(types) && result == BACKEND_UNAVAILABLE; i++) {
        close_backend(recorder);
        *backend = (struct backend){.options = recorder->options,
                                    .target = &recorder->target,
                                    .tracer = &recorder->tracer,
                                    .account = &recorder->account,
                                    .tracing = recorder->tracing};
        result = (recorder->backend_type = types[i])->probe(backend, error);
    }
    for (size_t i = 0; result == BACKEND_READY && i < backend->list.events.count; i++) {
        backend->events[i].attribute = backend->list.events.items[i].attribute;
        backend->events[i].name = backend->list.events.items[i].name;
        backend->events[i].joins_group = backend->list.events.items[i].joins_group;
    }
    if (result == BACKEND_READY && recorder->tracing && recorder->backend_type != &perf_event_backend)
        return fail(error, "--trace needs perf_event_open, which is forbidden here. `perflame doctor` says why");
    return result == BACKEND_READY;
}

// Returns the event that --off-cpu adds, or NULL.
static const struct written_event *find_switch_event(const struct backend *backend)
{
    for (size_t i = backend->list.events.count; i-- > 1;)
        if (equal_strings(backend->events[i].name, "context-switches") &&
            backend->events[i].attribute.sample_type & PERF_SAMPLE_CALLCHAIN)
            return &backend->events[i];
    return NULL;
}

static void tell_conditions(const struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    if (!options->target.command && !options->target.duration && !options->dumps_threads)
        options->logger.notice("recording; Ctrl-C ends it");
}

// A thread that is blocked at the end has been so until now.
static void mark_end(struct recorder *recorder, uint64_t time)
{
    if (!recorder->backend.events[0].attribute.context_switch)
        return;
    synthesize_switch_out(&recorder->synthesized, 0, 0, time);
    pipeline_feed(&recorder->segment->pipeline, &recorder->synthesized);
}

// Whether the user has chosen the processes, rather than a whole machine or cgroup.
static bool has_chosen_processes(const struct recorder *recorder)
{
    return target_is_command(&recorder->target) || recorder->options->target.pids.count;
}

static void describe_kernel(struct recorder *recorder)
{
    struct record_pipeline *pipeline = &recorder->segment->pipeline;
    const struct event_list *list = &recorder->backend.list;
    if (recorder->backend.access == ACCESS_KERNEL)
        kernel_symbols_open(&recorder->kernel_symbols);
    synthesize_kernel_mappings(&recorder->synthesized, &recorder->kernel_symbols);
    pipeline->archive.kernel_symbols = &recorder->kernel_symbols;

    AUTO_FREE string_vector tracepoints = {0};
    for_each (event, &list->events)
        if (event->tracepoint)
            vector_push(&tracepoints, event->tracepoint);
    if (tracepoints.count)
        put_tracing_data(&pipeline->writer.features[FEATURE_TRACING_DATA], &list->tracefs, &tracepoints);
}

// A thread that never wakes has no switch of its own, and would not be seen at all. `time` must have passed,
// so that a waking comes after it.
static void describe_blocked_threads(struct recorder *recorder, uint32_t pid, uint64_t time)
{
    const struct written_event *event = find_switch_event(&recorder->backend);
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", pid);
    for_each (tid, &threads) {
        if (!target_samples_thread(&recorder->target, *tid) || strchr("RZX", thread_state(pid, *tid)))
            continue;
        if (event)
            blocked_thread_sample(&recorder->segment->pipeline, event, pid, *tid, time, false);
        synthesize_switch_out(&recorder->synthesized, pid, *tid, time);
    }
}

static void describe_attached(struct recorder *recorder)
{
    const struct target *target = &recorder->target;
    AUTO_FREE index_vector family = {0};
    vector_append(&family, target->processes.items, target->processes.count);
    list_descendants(&family);
    vector_keep_if(pid, &family, *pid != (uint32_t)getpid());
    for_each (pid, &family)
        cpu_account_add_process(&recorder->account, *pid, true);
    for_each (pid, &family)
        synthesize_process(&recorder->synthesized, *pid);
    synthesize_thread_map(&recorder->synthesized, target->options->pids.items[0]);
    pipeline_feed(&recorder->segment->pipeline, &recorder->synthesized);
    if (recorder->backend.events[0].attribute.context_switch && !target->is_delayed)
        for_each (pid, &family)
            describe_blocked_threads(recorder, *pid, clock_now(CLOCK_MONOTONIC));
}

// Starts anew the waits that began before the delay ended, or in an earlier file.
static void describe_waits_in_progress(struct recorder *recorder, uint64_t time)
{
    if (!recorder->backend.events[0].attribute.context_switch || !has_chosen_processes(recorder) ||
        recorder->target.is_delayed)
        return;
    AUTO_FREE index_vector living = {0};
    cpu_account_list_living(&recorder->account, &living);
    for_each (pid, &living)
        describe_blocked_threads(recorder, *pid, time);
    pipeline_feed(&recorder->segment->pipeline, &recorder->synthesized);
}

static void describe_target(struct recorder *recorder)
{
    const struct target *target = &recorder->target;
    byte_buffer *records = &recorder->synthesized;
    if (target_is_command(target)) {
        uint32_t pid = (uint32_t)target->child;
        cpu_account_add_process(&recorder->account, pid, true);
        const char *program = target->options->repeated ? target->options->repeated : target->options->command[0];
        synthesize_thread_name(records, pid, pid, base_name(program), 0);
        synthesize_thread_map(records, pid);
    } else if (target->options->pids.count) {
        describe_attached(recorder);
    } else {
        AUTO_FREE index_vector all = {0};
        list_numbered(&all, "/proc");
        for_each (pid, &all)
            synthesize_process(records, *pid);
    }
    pipeline_feed(&recorder->segment->pipeline, records);
    if (target->options->repeated)
        recorder->segment->pipeline.repeater = (uint32_t)target->child;
}

static void settle_account(struct recorder *recorder)
{
    struct cpu_account *account = &recorder->account;
    bool has_dropped_much = account->dropped > (account->sampled - account->settled) / 10;
    uint64_t command_time = target_is_command(&recorder->target) ? target_command_time(&recorder->target) : 0;
    byte_buffer *feature = &recorder->segment->pipeline.writer.features[FEATURE_UNSAMPLED];
    uint64_t unsampled = cpu_account_settle(account, command_time, feature);
    recorder->result.unsampled_time += unsampled;
    if (!unsampled || !has_dropped_much || recorder->has_told_of_dropped)
        return;
    recorder->has_told_of_dropped = true;
    recorder->options->logger.notice("many new threads or processes had samples at the same ages, so some of their "
                                     "time is drawn as [not sampled]. To see inside them, raise -F tenfold");
}

static void end_segment(struct recorder *recorder, uint64_t time)
{
    settle_account(recorder);
    mark_end(recorder, time);
}

static void prepare_jit(struct recorder *recorder)
{
    struct jit_files *jit = &recorder->segment->pipeline.archive.jit;
    jit->switches = &recorder->switches;
    jit->owns_all = target_is_command(&recorder->target);
    if (!jit->owns_all && recorder->switches.settings.count)
        table_intern(&jit->owned, &(uint32_t){(uint32_t)recorder->target.child});
    if (!recorder->options->leaves_jit_alone)
        jit_switches_ask(&recorder->switches, &recorder->target.processes);
}

// Segments change between two rounds, so that each record goes to exactly one file.
static void end_period_if_due(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!options->every || now < recorder->period_end ||
        (recorder->previous_segment && !atomic_load(&recorder->previous_segment->finished)))
        return;
    recorder->period_end += ((now - recorder->period_end) / options->every + 1) * options->every;
    struct error error;
    struct output_segment *next = segment_create(options, recorder->backend.events, recorder->event_count, &error);
    if (!next) {
        options->logger.warning("%s. Going on in %s", error.message, recorder->segment->path);
        return;
    }
    end_segment(recorder, now);
    segment_install(next);
    segment_hand_over(recorder->segment, next);
    segment_free(recorder->previous_segment, &recorder->result);
    segment_finish_in_background(recorder->previous_segment = recorder->segment);
    recorder->segment = next;
    describe_waits_in_progress(recorder, now);
}

// Has the samples checked against the CPU time from here on. A user who chooses user or kernel time alone does not
// miss the other, and likewise for threads.
static void start_accounting(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    const struct named_event *first = recorder->backend.list.events.items;
    if (is_cpu_clock(&first->attribute) && !first->has_modes && !options->dumps_threads && !options->target.tids.count)
        recorder->account.period = mean_period_of(&first->attribute);
}

static void end_delay(struct recorder *recorder)
{
    // The account is still off, so this writes off the time until now without reporting it.
    cpu_account_settle(&recorder->account, 0, &recorder->segment->pipeline.writer.features[FEATURE_UNSAMPLED]);
    start_accounting(recorder);
    describe_waits_in_progress(recorder, clock_now(CLOCK_MONOTONIC));
}

static void sample_target(struct recorder *recorder)
{
    uint64_t flushed = clock_now(CLOCK_MONOTONIC);
    for (bool going = true; going && !recorder->segment->pipeline.writer.failure;) {
        end_period_if_due(recorder);
        struct record_pipeline *pipeline = &recorder->segment->pipeline;
        bool was_delayed = recorder->target.is_delayed;
        going = recorder->backend_type->poll(&recorder->backend, pipeline);
        heap_sampler_poll(&recorder->heap, recorder->backend_type, &recorder->backend, pipeline, !going);
        if (going && was_delayed && !recorder->target.is_delayed)
            end_delay(recorder);
        tracer_poll(&recorder->tracer);
        cpu_account_update(&recorder->account);
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        if (!going || now - flushed >= FLUSH_INTERVAL) {
            if (going)
                symbol_archive_checkpoint(&pipeline->archive);
            perf_writer_flush(&pipeline->writer);
            flushed = now;
        }
    }
    heap_sampler_stop(&recorder->heap);
    if (recorder->tracing)
        tracing_stop(recorder->tracing, &recorder->segment->pipeline);
    end_segment(recorder, clock_now(CLOCK_MONOTONIC));
    tracer_finish(&recorder->tracer);
    inherited_restore_priority();
    symbol_archive_read_modules(&recorder->segment->pipeline.archive); // Our BPF program is about to be unloaded.
    stop_backend(recorder);
}

// A daemon forks and lets its parent exit, which ends the recording before the work has begun.
static void tell_of_survivors(const struct recorder *recorder)
{
    enum { MOST_NAMED = 4 };
    const struct target *target = &recorder->target;
    if (target_is_command(target) ? target->timed_out : target->processes.count > 0)
        return;
    AUTO_FREE index_vector living = {0};
    AUTO_FREE text_buffer names = {0};
    cpu_account_list_living(&recorder->account, &living);
    struct task_statistics statistics;
    for (size_t i = 0; i < MIN(living.count, MOST_NAMED); i++)
        if (read_task_statistics(&statistics, living.items[i], living.items[i]))
            text_format(&names, "%s%s (%u)", names.count ? ", " : "", statistics.name, living.items[i]);
    if (living.count > MOST_NAMED)
        text_format(&names, " and %zu more", living.count - MOST_NAMED);
    if (names.count)
        recorder->options->logger.warning(
            "the recording ends here, but %s %s still running. To go on: perflame run -p %u", names.items,
            living.count > 1 ? "are" : "is", living.items[0]);
}

static void finish(struct recorder *recorder)
{
    struct output_segment *segment = recorder->segment;
    if (segment->pipeline.writer.failure)
        recorder->options->logger.warning("%s: cannot write any more: %s. What was written can be read%s",
                                          segment->path, strerror(segment->pipeline.writer.failure),
                                          recorder->target.child ? ", and the command runs on" : "");
    // A runtime may write its map as it ends.
    if (!recorder->target.child || target_is_command(&recorder->target))
        target_finish(&recorder->target);
    int crash_signal = target_crash_signal(&recorder->target);
    if (recorder->target.interrupted || crash_signal) {
        byte_buffer *feature = &segment->pipeline.writer.features[FEATURE_INTERRUPTED];
        put_u32(feature, INTERRUPTED_VERSION);
        put_u32(feature, (uint32_t)crash_signal);
    }
    segment_free(recorder->previous_segment, &recorder->result);
    jit_files_catch_up(&segment->pipeline.archive.jit, &segment->pipeline.module_map);
    segment_finish(segment);
    target_finish(&recorder->target);
}

static bool run(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    struct backend *backend = &recorder->backend;
    recorder->event_count = backend->list.events.count;
    if (options->heap) {
        backend->events = reallocate(backend->events, recorder->event_count + 1, sizeof *backend->events);
        backend->events[recorder->event_count++] = recorder->heap.event;
    }
    if (!(recorder->segment = segment_create(options, recorder->backend.events, recorder->event_count, error)))
        return false;
    if (!recorder->target.is_delayed)
        start_accounting(recorder);
    recorder->tracer.own_child = (uint32_t)recorder->target.child;
    recorder->target.tracer = &recorder->tracer;
    // The processes of a whole machine or cgroup were not chosen by the user, so they are never stopped.
    recorder->deep_stacks.tracer = has_chosen_processes(recorder) ? &recorder->tracer : NULL;
    recorder->segment->pipeline.deep_stacks = &recorder->deep_stacks;
    recorder->segment->pipeline.account = &recorder->account;
    describe_kernel(recorder);
    prepare_jit(recorder);
    if (recorder->tracing && !tracing_attach(recorder->tracing, error)) {
        segment_free(recorder->segment, &recorder->result);
        return false;
    }
    // The rings would fill during those steps. The target is read afterwards, so that no change is missed.
    recorder->backend_type->start(backend);
    inherited_raise_priority(); // A recorder that waits for a CPU loses samples.
    describe_target(recorder);
    heap_sampler_start(&recorder->heap, recorder->backend_type, &recorder->segment->pipeline);
    bool started = target_start(&recorder->target, error) &&
                   (!recorder->tracing || tracing_await_command(recorder->tracing, error));
    if (started) {
        target_leave_streams(&recorder->target);
        recorder->period_end = clock_now(CLOCK_MONOTONIC) + options->every;
        tell_conditions(recorder);
        segment_install(recorder->segment);
        sample_target(recorder);
        finish(recorder);
        if (recorder->target.is_delayed)
            options->logger.warning("the recording ended before its delay did, so it has no samples. Shorten --delay");
        tell_of_survivors(recorder);
        if (recorder->tracing)
            tracing_report(recorder->tracing, &recorder->result);
    }
    segment_free(recorder->segment, &recorder->result);
    return started;
}

static bool prepare_target(struct recorder *recorder, struct error *error)
{
    AUTO_FREE string_vector environment = {0};
    for_each (setting, &recorder->switches.settings)
        vector_push(&environment, *setting);
    for_each (setting, &recorder->heap.environment)
        vector_push(&environment, *setting);
    return target_prepare(&recorder->target, &recorder->options->target, &environment, error) &&
           heap_sampler_attach(&recorder->heap, &recorder->target, error);
}

bool record(const struct record_options *options, struct record_result *result, struct error *error)
{
    if (asks_for_intel_pt(options) && options->traced.count) {
        *result = (struct record_result){0};
        return fail(error, "Intel PT times every function already, so leave --trace out");
    }
    if (asks_for_intel_pt(options))
        return record_intel_pt(options, result, error);
    AUTO_FREE struct recorder *recorder = allocate(1, sizeof *recorder);
    recorder->options = options;
    if (!heap_sampler_open(&recorder->heap, options, error)) {
        heap_sampler_close(&recorder->heap);
        *result = recorder->result;
        return false;
    }
    recorder->switches.logger = &options->logger;
    if (options->target.command && !options->target.pids.count && !options->leaves_jit_alone)
        jit_switches_choose(&recorder->switches);
    bool recorded = prepare_target(recorder, error) &&
                    (!options->traced.count || (recorder->tracing = tracing_open(options, &recorder->target, error))) &&
                    choose_backend(recorder, error) && run(recorder, error);
    *result = recorder->result;
    result->heap_samples = recorder->heap.sample_count;
    result->exit_status = recorder->target.exit_status;
    kernel_symbols_close(&recorder->kernel_symbols);
    heap_sampler_close(&recorder->heap);
    close_backend(recorder);
    tracing_close(recorder->tracing);
    deep_stacks_free(&recorder->deep_stacks);
    cpu_account_free(&recorder->account);
    target_close(&recorder->target);
    jit_switches_close(&recorder->switches, recorded);
    vector_free(&recorder->synthesized);
    return recorded;
}
