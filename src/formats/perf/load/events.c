#include "formats/perf/load/events.h"

// The time off the CPU that is computed from context switches.
static const struct input_event off_cpu_event = {"off-cpu", .unit = "nanoseconds", .kind = EVENT_OFF_CPU};

static struct input_event describe_event(struct perf_header *header, const struct perf_event *event)
{
    const char *unit = perf_event_unit(event, &header->arena);
    uint32_t frequency = perf_event_has(event, ATTRIBUTE_FREQUENCY) ? (uint32_t)event->period : 0;
    bool is_timed = equal_strings(unit, "nanoseconds") || (strstr(unit, "cycles") && frequency);
    return (struct input_event){
        .name = event->name,
        .plain_name = perf_event_plain_name(event, &header->arena),
        .unit = unit,
        .separators = event->type == PERF_TYPE_TRACEPOINT ? "" : ":/",
        .sample_count = event->sample_count,
        .frequency = frequency,
        .core_kind = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE
                         ? (uint32_t)(event->config >> 32)
                         : 0,
        .kind = starts_with(event->name, "offcpu-time") ? EVENT_OFF_CPU
                : is_timed                              ? EVENT_ON_CPU
                                                        : EVENT_OTHER,
        .has_weight = event->sample_count || (event == header->events.items && header->unsampled.count),
    };
}

// Fails if the event's samples lack a field that the selection needs.
static bool show_event(struct perf_loader *loader, const struct event_choice *choice, size_t number,
                       struct error *error)
{
    const struct recording *recording = &loader->recording;
    const struct perf_event *event =
        &recording->header.events.items[choice->events.items[number].is_derived ? recording->heap.event : number];
    const struct sample_selection *selection = &loader->options->selection;
    struct profile *profile = loader->profile;
    const char *name = loader->input->name;
    if (selection->cpus.count && !(event->sample_type & PERF_SAMPLE_CPU))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: its samples do not say which CPU they are from. For --cpu, record with --sample-cpu", name);
    if (selection->by_time && !(event->sample_type & PERF_SAMPLE_TIME))
        return fail_as(error, ERROR_INVALID_OPTION, "%s: its samples have no times. For --time, record with -T", name);
    if (!perf_event_has_callchains(event) && !(event->sample_type & PERF_SAMPLE_STACK_USER) &&
        !(event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        profile_note(
            profile, NOTE_NOTICE,
            "%s: it was recorded without call graphs, so each stack is one frame. Record with -g or --call-graph dwarf",
            name);
    struct event_use *use = &loader->events[number];
    *use = input_event_show(profile, &choice->events.items[number]);
    if (loader->options->clock == CLOCK_WALL)
        use->interval = perf_event_interval(event);
    profile->stack_copy_size = MAX(profile->stack_copy_size, event->stack_copy_size);
    return true;
}

static void note_missing_stacks(struct perf_loader *loader)
{
    uint64_t all = 0, stackless = 0;
    for_each (interval, &loader->recording.off_cpu.intervals) {
        all += interval->duration;
        stackless += interval->position == NO_SAMPLE ? interval->duration : 0;
    }
    if (stackless && stackless == all)
        profile_note(loader->profile, NOTE_WARNING,
                     "%s: it has the times off the CPU but not their stacks, so they are under [no stack]. Record with "
                     "`perflame record --off-cpu` as root, or after `sudo sysctl kernel.perf_event_paranoid=1`",
                     loader->input->name);
    else if (stackless > all / 10)
        profile_note(
            loader->profile, NOTE_NOTICE,
            "%s: %s of the time off the CPU is under [no stack]: it began before the recording, or its sample was lost",
            loader->input->name, as_percentage(stackless, all).text);
}

// For --clock off-cpu and wall.
static bool choose_clock_events(struct perf_loader *loader, struct event_choice *choice, struct error *error)
{
    const char *name = loader->input->name;
    if (loader->options->weighting == WEIGHT_INSTRUCTIONS)
        return fail_as(error, ERROR_INVALID_OPTION,
                       OPTION("weight") " instructions does not go with " OPTION("clock") " off-cpu or wall");
    const char *unit = loader->options->weighting == WEIGHT_SAMPLES ? "samples" : "nanoseconds";
    if (!import_set_unit(loader->profile, loader->input, unit, error))
        return false;
    struct input_event *events = choice->events.items;
    const char *wanted = loader->options->event ? loader->options->event : "all";
    bool lacks_on_cpu = loader->options->clock == CLOCK_WALL;
    for (size_t i = 0; lacks_on_cpu && i < choice->events.count; i++) {
        events[i].is_chosen = events[i].kind == EVENT_ON_CPU && input_event_matches(&events[i], wanted, false);
        lacks_on_cpu = !events[i].is_chosen;
    }
    if (!strchr(wanted, '/'))
        event_choice_add_other_cores(choice);
    for_each (event, &choice->events)
        if (event->is_chosen && !show_event(loader, choice, (size_t)(event - events), error))
            return false;
    if (lacks_on_cpu)
        return fail_as(
            error, ERROR_INVALID_OPTION,
            "%s: it has no event that measures running time. For " OPTION("clock") " wall, record with -e cpu-clock",
            name);
    // perf --off-cpu has added the times up already.
    bool summed = false;
    for_each (event, &choice->events)
        if (event->kind == EVENT_OFF_CPU && event->sample_count && loader->options->waits == WAITS_ALONE &&
            !(summed = show_event(loader, choice, (size_t)(event - events), error)))
            return false;
    if (!summed && !loader->recording.off_cpu.intervals.count)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: it has no times off the CPU. Record with `perflame record --off-cpu`, or give perf "
                       "--switch-events -e cpu-clock -e context-switches/period=1/",
                       name);
    if (!summed) {
        loader->off_cpu = input_event_show(loader->profile, &off_cpu_event);
        note_missing_stacks(loader);
    }
    return true;
}

static bool choose_sampled_events(struct perf_loader *loader, struct event_choice *choice, struct error *error)
{
    bool chosen =
        event_choice_by_name(choice, error) && event_choice_set_unit(choice, ". Record it with -e instructions", error);
    for (size_t i = 0; chosen && i < choice->events.count; i++)
        chosen = !choice->events.items[i].is_chosen || show_event(loader, choice, i, error);
    return chosen;
}

bool perf_choose_events(struct perf_loader *loader, struct error *error)
{
    struct perf_header *header = &loader->recording.header;
    AUTO_FREE struct event_choice choice = {{0}, loader->profile, loader->input, loader->options};
    for_each (event, &header->events)
        vector_push(&choice.events, describe_event(header, event));
    heap_measures_init(&loader->heap, &loader->recording.heap, &loader->builder.context, loader->recording.last_time);
    heap_measures_describe(&loader->heap, &choice);
    loader->events = allocate(choice.events.count, sizeof *loader->events);
    loader->off_cpu.event = NONE;
    for (size_t i = 0; i < choice.events.count; i++)
        loader->events[i].event = NONE;
    if (!(loader->options->clock == CLOCK_ON_CPU ? choose_sampled_events : choose_clock_events)(loader, &choice, error))
        return false;
    bool keeps_times = loader->builder.context.keeps_times = loader->options->timeline && loader->recording.last_time;
    bool has_waits = loader->recording.off_cpu.intervals.count;
    for (size_t i = 0; keeps_times && i < header->events.count; i++) {
        // A process that only waited has no sample of its running time, which is still half of the wall clock.
        const struct input_event *event = &choice.events.items[i];
        if ((event->sample_count || (has_waits && event->kind == EVENT_ON_CPU)) && loader->events[i].event == NONE)
            loader->events[i] = input_event_keep(loader->profile, event);
    }
    if (keeps_times && has_waits && loader->off_cpu.event == NONE)
        loader->off_cpu = input_event_keep(loader->profile, &off_cpu_event);
    loader->builder.context.keeps_times |= heap_measures_keep(&loader->heap, &choice, loader->events);
    return true;
}
