#include "formats/perf/load/pt_loader.h"

static const char *trace_name(const struct perf_loader *loader, const struct pt_loader *pt)
{
    const char *name = pt->trace.event == NONE ? "" : loader->recording.header.events.items[pt->trace.event].name;
    return strstr(name, "intel_pt") ? name : "intel_pt//";
}

static bool check_options(const struct perf_loader *loader, struct pt_loader *pt, struct error *error)
{
    const struct load_options *options = loader->options;
    const struct pt_trace *trace = &pt->trace;
    const char *name = loader->input->name;
    struct pt_sampling *sampling = &pt->sampling;
    struct error cause;
    // Some formats take lines wherever there are any. That is not worth looking at every instruction, or losing the
    // calls. Annotation, which keeps its inputs, is about instructions.
    bool wants_lines = options->lines && !options->timeline && (!options->addresses || options->keeps_inputs);
    *sampling = wants_lines ? (struct pt_sampling){SAMPLING_ALL, 1} : (struct pt_sampling){0};
    if (options->itrace && !itrace_parse(options->itrace, sampling, &cause))
        return fail_as(error, ERROR_INVALID_OPTION, OPTION("itrace") " %s: %s", options->itrace, cause.message);
    if (sampling->kind == SAMPLING_TICKS)
        *sampling = (struct pt_sampling){SAMPLING_TIME, MAX(nanoseconds_in_ticks(&trace->rates, sampling->period), 1)};
    if (!trace->has_branches)
        return fail_as(error, ERROR_INVALID_OPTION, "%s: its trace has no branches. Record without branch=0", name);
    if (options->weighting == WEIGHT_SAMPLES && !options->itrace && !options->collect)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: a trace has no samples to count. Make some with " OPTION(
                           "itrace") "=i100usg, or use " OPTION("weight") " instructions",
                       name);
    if (!trace->has_times &&
        (sampling->kind == SAMPLING_TIME || options->selection.by_time || options->clock != CLOCK_ON_CPU))
        return fail_as(
            error, ERROR_INVALID_OPTION,
            "%s: its trace has no timestamps, which " CLI_ONLY("--time, ")
                OPTION("clock") " and a period of time need. Record without tsc=0, or sample by instructions: " OPTION(
                    "itrace") "=i1000ig",
            name);
    if (options->clock != CLOCK_ON_CPU &&
        (options->weighting == WEIGHT_INSTRUCTIONS || sampling->kind == SAMPLING_INSTRUCTIONS))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "counting instructions does not go with " OPTION("clock") " off-cpu or wall");
    if (options->selection.cpus.count && trace->streams.items[0].key.cpu == NONE)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: its trace does not say which CPU it is from. For --cpu, record without --per-thread", name);
    return true;
}

bool pt_loader_prepare(struct perf_loader *loader, struct pt_loader *pt, struct error *error)
{
    const struct load_options *options = loader->options;
    struct recording *recording = &loader->recording;
    recording->has_aux_trace |= recording->source.torn_trace.file != NULL;
    bool has_trace = recording->has_aux_trace && pt_trace_read(&pt->trace, recording);
    if (!has_trace && options->calls)
        return fail(
            error,
            "%s: it has no Intel PT trace and no probes, and samples cannot count calls. Record with --trace FUNCTION "
            "or -e intel_pt//u, or use `perflame report`",
            loader->input->name);
    if (!has_trace && options->itrace)
        profile_note(loader->profile, NOTE_NOTICE, "%s: it has no Intel PT trace, so --itrace does nothing",
                     loader->input->name);
    if (!has_trace && recording->has_aux_trace && recording->sample_count)
        profile_note(loader->profile, NOTE_NOTICE,
                     "%s: its hardware trace is not Intel PT, and is not decoded; showing its samples",
                     loader->input->name);
    loader->has_pt_trace = has_trace;
    bool names_trace = options->event && starts_with(options->event, "intel_pt");
    bool names_other = options->event && !names_trace && !equal_strings(options->event, "all");
    bool counts_samples = options->weighting == WEIGHT_SAMPLES && !options->collect && recording->sample_count;
    pt->is_required = options->calls || options->itrace || names_trace || !recording->sample_count;
    pt->is_wanted = has_trace && !options->ignores_traces && options->waits == WAITS_ALONE && !names_other &&
                    (pt->is_required || !counts_samples);
    if (has_trace && options->calls && names_other)
        return fail_as(error, ERROR_INVALID_OPTION, "calls come from the trace, so --event can only be intel_pt");
    if (has_trace && !recording->sample_count)
        recording->fingerprint = pt->trace.streams.items[0].pieces.items[0].reference;
    if (!pt->is_wanted)
        return true;
    pt_plan_segments(&pt->trace, &pt->segments);
    // A stream without a PSB has no time.
    for_each (segment, &pt->segments) {
        if (segment->time)
            recording->first_time = recording->first_time ? MIN(recording->first_time, segment->time) : segment->time;
        recording->last_time = MAX(recording->last_time, segment->time);
    }
    return check_options(loader, pt, error);
}

static uint32_t choose_traced_thread(void *context, uint32_t pid, uint32_t tid, uint32_t cpu, uint64_t moment)
{
    struct perf_loader *loader = context;
    if (!ranges_hold(&loader->options->selection.cpus, cpu))
        return NONE;
    // The trace's clock may lag behind the record that names the thread.
    const struct tasks *tasks = &loader->recording.tasks;
    uint32_t task = table_find(&tasks->tasks, &tid);
    if (task != NONE && tasks->tasks.items[task].comms.count)
        moment = MAX(moment, tasks->tasks.items[task].comms.items[0].time);
    return worker_thread_at(builder_worker(&loader->builder, 0), pid, tid, moment);
}

static const char *choose_unit(struct perf_loader *loader, const struct pt_loader *pt)
{
    const struct pt_result *result = &pt->result;
    enum weighting weighting = loader->options->weighting;
    if (weighting != WEIGHT_PERIOD)
        return weighting == WEIGHT_SAMPLES ? "samples" : "instructions";
    if (pt->sampling.kind == SAMPLING_INSTRUCTIONS)
        return "instructions";
    if (result->traced_time || pt->sampling.kind == SAMPLING_TIME)
        return "nanoseconds";
    profile_note(loader->profile, NOTE_NOTICE, "%s: its trace has %s, so it is weighed in instructions%s",
                 loader->input->name, pt->trace.has_times ? "too few timestamps" : "no timestamps",
                 loader->options->timeline ? ", and its calls are merged by stack" : "");
    return "instructions";
}

static void add_trace_samples(struct perf_loader *loader, struct pt_loader *pt, const char *unit)
{
    struct worker *worker = builder_worker(&loader->builder, 0);
    struct pt_result *result = &pt->result;
    bool is_exact = pt->sampling.kind <= SAMPLING_ALL, is_timed = equal_strings(unit, "nanoseconds");
    bool weighs_counts = is_exact ? !is_timed : equal_strings(unit, "samples");
    uint16_t event =
        (uint16_t)profile_event(loader->profile, trace_name(loader, pt), 0, is_timed ? EVENT_ON_CPU : EVENT_OTHER);
    for_each (sample, &result->samples) {
        sample->amount.weight = weighs_counts ? sample->amount.count : sample->amount.weight;
        if (sample->amount.weight || sample->amount.count)
            worker_add_stack(worker, sample->key.stack, sample->key.thread, event, sample->amount, NULL);
    }
    table_free(&result->samples);
    // A single timestamp would put everything at one moment.
    loader->builder.context.keeps_times =
        loader->options->timeline && pt->trace.has_times && (result->traced_time || is_timed);
    for (size_t i = 0;
         i < result->timed_samples.count && loader->builder.context.keeps_times && !result->has_too_many_samples; i++) {
        struct timed_sample sample = result->timed_samples.items[i];
        sample.event = event;
        sample.weight = weighs_counts ? 1 : sample.weight;
        worker_add_stack(worker, sample.stack, sample.thread, event, (struct amount){0}, &sample);
    }
    worker_flush(worker);
    vector_free(&result->timed_samples);
    for (size_t i = 0; i < result->spans.count && loader->builder.context.keeps_times; i++)
        vector_push(&worker->spans, result->spans.items[i]);
    vector_free(&result->spans);
    loader->builder.context.names_only_functions = pt->sampling.kind == SAMPLING_NONE && !loader->options->collect;
    loader->profile->trace.is_exact = is_exact;
}

bool pt_loader_decode(struct perf_loader *loader, struct pt_loader *pt, struct error *error)
{
    const struct load_options *options = loader->options;
    struct pt_request request = {
        .sampling = pt->sampling,
        .counts_traced = options->clock != CLOCK_OFF_CPU,
        .counts_untraced = options->clock != CLOCK_ON_CPU,
        .weighs_instructions = options->weighting == WEIGHT_INSTRUCTIONS,
        .times_calls = options->calls,
        .keeps_timeline = options->timeline && pt->trace.has_times,
        .min_duration = options->min_duration,
        .first_time = loader->builder.context.times.first,
        .last_time = loader->builder.context.times.last,
        .windows = options->selection.windows,
        .choose_thread = choose_traced_thread,
        .context = loader,
        .jobs = options->jobs,
        .progress = &options->progress,
    };
    struct worker *worker = builder_worker(&loader->builder, 0);
    struct pt_result *result = &pt->result;
    *result = (struct pt_result){.resolver = worker_resolver(worker), .stacks = &worker->stacks};
    traced_code_init(&pt->code, &pt->trace, &loader->module_map);
    if (!pt_decode(&pt->code, &pt->segments, &request, result, error))
        return false;
    if (!result->instructions)
        return true;
    loader->recording.last_time = MAX(loader->recording.last_time, result->last_time);
    // A call may have been all that was wanted of a function.
    for (uint32_t function = 0; function < result->calls.count; function++)
        if (result->calls.items[function])
            table_intern(&result->resolver->locations, &pt->code.functions.items[function].location);
    const char *unit = choose_unit(loader, pt);
    if (!import_set_unit(loader->profile, loader->input, unit, error))
        return false;
    add_trace_samples(loader, pt, unit);
    if (!loader->profile->samples.count && !worker->samples.count && options->itrace && !options->selection.by_time)
        profile_note(
            loader->profile, NOTE_WARNING,
            "%s: its trace has only %s instructions in %s. Give " OPTION("itrace") " a shorter period, or leave it out",
            loader->input->name, with_commas(result->instructions).text, as_duration(result->traced_time).text);
    return true;
}

void pt_loader_free(struct pt_loader *pt)
{
    if (pt->code.module_map)
        traced_code_free(&pt->code);
    pt_result_free(&pt->result);
    vector_free(&pt->segments);
    pt_trace_free(&pt->trace);
}
