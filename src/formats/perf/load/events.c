#include "formats/perf/load/events.h"

#include "base/clock.h"

#define OFF_CPU_NAME "off-cpu"

static bool is_off_cpu_event(const struct perf_event *event)
{
    return starts_with(event->name, "offcpu-time");
}

static bool is_called(const struct perf_event *event, const char *wanted, struct arena *arena)
{
    size_t length = strlen(wanted);
    return equal_strings(perf_event_plain_name(event, arena), wanted) ||
           (strncmp(event->name, wanted, length) == 0 && (event->name[length] == ':' || event->name[length] == '/') &&
            event->type != PERF_TYPE_TRACEPOINT);
}

// `chosen` is by event. Returns how many there are.
static size_t mark_events(struct session *session, bool *chosen)
{
    struct perf_header *header = &session->recording.header;
    const char *wanted = session->options->event;
    size_t count = 0;
    // An exact name first, so that "cycles:u" does not also give "cycles:k".
    for (int exact = 1; exact >= 0 && !count; exact--) {
        for (size_t i = 0; i < header->events.count; i++) {
            const struct perf_event *event = &header->events.items[i];
            if (!wanted)
                chosen[i] = !count && !(exact && is_off_cpu_event(event));
            else
                chosen[i] = equal_strings(wanted, "all") ||
                            (exact ? equal_strings(event->name, wanted) : is_called(event, wanted, &header->arena));
            chosen[i] &= event->sample_count > 0 || (i == 0 && header->unsampled.count);
            count += chosen[i];
        }
    }
    return count;
}

// Lists the events that have samples and are chosen, or not.
static void list_events(const struct perf_header *header, const bool *chosen, bool wanted, text_buffer *text)
{
    enum { MOST_LISTED = 12 };
    size_t count = 0;
    for (size_t i = 0; i < header->events.count; i++) {
        const struct perf_event *event = &header->events.items[i];
        if (event->sample_count && chosen[i] == wanted && count++ < MOST_LISTED)
            text_format(text, "%s%s (%s sample%s)", count > 1 ? ", " : "", event->name,
                        with_commas(event->sample_count).text, plural(event->sample_count));
    }
    if (count > MOST_LISTED)
        text_format(text, " and %zu more", count - MOST_LISTED);
}

// NULL if the events' units differ.
static const char *common_unit(struct perf_header *header, const bool *chosen)
{
    const char *unit = NULL;
    for (size_t i = 0; i < header->events.count; i++) {
        const char *own = chosen[i] ? perf_event_unit(&header->events.items[i], &header->arena) : unit;
        if (unit && !equal_strings(unit, own))
            return NULL;
        unit = own;
    }
    return unit;
}

static bool choose_unit(struct session *session, const bool *chosen, struct error *error)
{
    const char *unit = common_unit(&session->recording.header, chosen), *name = session->input->name;
    enum weighting weighting = session->options->weighting;
    if (weighting == WEIGHT_INSTRUCTIONS && !(unit && equal_strings(unit, "instructions")))
        return fail(error, "%s: --weight instructions needs the event instructions. Record it with -e instructions",
                    name);
    if (weighting == WEIGHT_PERIOD && !unit && !session->options->collect)
        profile_note(session->profile, NOTE_NOTICE, "%s: its events have different units, so each sample weighs 1",
                     name);
    bool counts_samples = weighting == WEIGHT_SAMPLES || !unit;
    return import_set_unit(session->profile, session->input, counts_samples ? "samples" : unit, error);
}

static uint32_t frequency_of(const struct perf_event *event)
{
    return perf_event_has(event, ATTRIBUTE_FREQUENCY) ? (uint32_t)event->period : 0;
}

static enum event_kind kind_of(struct session *session, const struct perf_event *event)
{
    const char *unit = perf_event_unit(event, &session->recording.header.arena);
    bool timed = equal_strings(unit, "nanoseconds") || (strstr(unit, "cycles") && frequency_of(event));
    return is_off_cpu_event(event) ? EVENT_OFF_CPU : timed ? EVENT_ON_CPU : EVENT_OTHER;
}

static struct event_use show(struct session *session, const char *name, uint32_t frequency, enum event_kind kind)
{
    struct profile *profile = session->profile;
    bool counts_samples = profile->unit.kind == UNIT_SAMPLES;
    return (struct event_use){profile_event(profile, name, frequency, kind), counts_samples, true};
}

// For the timeline alone. An earlier input may have shown the same event in another unit, and then it stays out.
static struct event_use keep(struct profile *profile, const char *name, uint32_t frequency, enum event_kind kind,
                             const char *unit)
{
    struct event kept = {{profile_string(profile, name), frequency}, unit_parse(&profile->strings, unit), kind, false};
    uint32_t number = table_intern(&profile->events, &kept.key);
    if (profile->events.items[number].shown)
        return (struct event_use){.event = NONE};
    profile->events.items[number] = kept;
    return (struct event_use){.event = number};
}

static void keep_other_events(struct session *session)
{
    struct perf_header *header = &session->recording.header;
    for (size_t i = 0; i < header->events.count; i++) {
        const struct perf_event *event = &header->events.items[i];
        if (event->sample_count && session->events[i].event == NONE)
            session->events[i] = keep(session->profile, event->name, frequency_of(event), kind_of(session, event),
                                      perf_event_unit(event, &header->arena));
    }
    if (session->recording.off_cpu.intervals.count && session->off_cpu.event == NONE)
        session->off_cpu = keep(session->profile, OFF_CPU_NAME, 0, EVENT_OFF_CPU, "nanoseconds");
}

static bool adopt_event(struct session *session, size_t number, struct error *error)
{
    const struct perf_event *event = &session->recording.header.events.items[number];
    const struct sample_selection *selection = &session->options->selection;
    struct profile *profile = session->profile;
    const char *name = session->input->name;
    if (selection->cpus.count && !(event->sample_type & PERF_SAMPLE_CPU))
        return fail(error, "%s: its samples do not say which CPU they are from. For --cpu, record with --sample-cpu",
                    name);
    if (selection->by_time && !(event->sample_type & PERF_SAMPLE_TIME))
        return fail(error, "%s: its samples have no times. For --time, record with -T", name);
    if (!(event->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) &&
        !(event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        profile_note(
            profile, NOTE_NOTICE,
            "%s: it was recorded without call graphs, so each stack is one frame. Record with -g or --call-graph dwarf",
            name);
    struct event_use *use = &session->events[number];
    *use = show(session, event->name, frequency_of(event), kind_of(session, event));
    // Cycles stand for the time between their samples.
    if (session->options->clock == CLOCK_WALL && !use->fixed_weight && event->type != PERF_TYPE_SOFTWARE)
        use->fixed_weight = NANOSECONDS_PER_SECOND / MAX(event->period, 1);
    profile->stack_copy_size = MAX(profile->stack_copy_size, event->stack_copy_size);
    return true;
}

// The first event that samples running time, or NONE.
static uint32_t find_cpu_event(struct session *session)
{
    struct perf_header *header = &session->recording.header;
    const char *wanted = session->options->event;
    for (uint32_t i = 0; i < header->events.count; i++) {
        const struct perf_event *event = &header->events.items[i];
        if (kind_of(session, event) == EVENT_ON_CPU &&
            (!wanted || equal_strings(wanted, "all") || equal_strings(event->name, wanted) ||
             is_called(event, wanted, &header->arena)))
            return i;
    }
    return NONE;
}

static void note_missing_stacks(struct session *session)
{
    uint64_t all = 0, stackless = 0;
    for_each (interval, &session->recording.off_cpu.intervals) {
        all += interval->duration;
        stackless += interval->position == NO_SAMPLE ? interval->duration : 0;
    }
    if (stackless && stackless == all)
        profile_note(session->profile, NOTE_WARNING,
                     "%s: it has the times off the CPU but not their stacks, so they are under [no stack]. Record with "
                     "`perflame record --off-cpu` as root, or after `sudo sysctl kernel.perf_event_paranoid=1`",
                     session->input->name);
    else if (stackless > all / 10)
        profile_note(
            session->profile, NOTE_NOTICE,
            "%s: %s of the time off the CPU is under [no stack]: it began before the recording, or its sample was lost",
            session->input->name, as_percentage(stackless, all).text);
}

// For --clock off-cpu and wall.
static bool choose_clock_events(struct session *session, struct error *error)
{
    const struct perf_header *header = &session->recording.header;
    const char *name = session->input->name;
    if (session->options->weighting == WEIGHT_INSTRUCTIONS)
        return fail(error, "--weight instructions does not go with --clock off-cpu or wall");
    const char *unit = session->options->weighting == WEIGHT_SAMPLES ? "samples" : "nanoseconds";
    if (!import_set_unit(session->profile, session->input, unit, error))
        return false;
    if (session->options->clock == CLOCK_WALL) {
        uint32_t running = find_cpu_event(session);
        if (running == NONE)
            return fail(error,
                        "%s: it has no event that measures running time. For --clock wall, record with -e cpu-clock",
                        name);
        if (!adopt_event(session, running, error))
            return false;
    }
    // perf --off-cpu has added the times up already.
    bool summed = false;
    for (size_t i = 0; i < header->events.count; i++)
        if (is_off_cpu_event(&header->events.items[i]) && header->events.items[i].sample_count &&
            !(summed = adopt_event(session, i, error)))
            return false;
    if (!summed && !session->recording.off_cpu.intervals.count)
        return fail(error,
                    "%s: it has no times off the CPU. Record with `perflame record --off-cpu`, or give perf "
                    "--switch-events -e cpu-clock -e context-switches/period=1/",
                    name);
    if (!summed) {
        session->off_cpu = show(session, OFF_CPU_NAME, 0, EVENT_OFF_CPU);
        note_missing_stacks(session);
    }
    return true;
}

static bool choose_sampled_events(struct session *session, struct error *error)
{
    struct perf_header *header = &session->recording.header;
    bool *chosen = allocate(header->events.count, sizeof(bool));
    bool done = mark_events(session, chosen) > 0;
    text_buffer shown = {0}, others = {0};
    list_events(header, chosen, true, &shown);
    list_events(header, chosen, false, &others);
    if (!done)
        error_set(error, "%s: it has no samples of an event '%s'. It has %s", session->input->name,
                  session->options->event, text_string(&others));
    else if (!session->options->event && others.count)
        profile_note(session->profile, NOTE_NOTICE, "%s: showing %s. With --event it also has %s", session->input->name,
                     shown.items, others.items);
    done = done && choose_unit(session, chosen, error);
    for (size_t i = 0; i < header->events.count; i++)
        done = done && (!chosen[i] || adopt_event(session, i, error));
    vector_free(&shown);
    vector_free(&others);
    free(chosen);
    return done;
}

bool choose_events(struct session *session, struct error *error)
{
    size_t count = session->recording.header.events.count;
    session->events = allocate(count, sizeof *session->events);
    session->off_cpu.event = NONE;
    for (size_t i = 0; i < count; i++)
        session->events[i].event = NONE;
    session->builder.context.keeps_times = session->options->timeline && session->recording.last_time;
    bool chosen = session->options->clock == CLOCK_ON_CPU ? choose_sampled_events(session, error)
                                                          : choose_clock_events(session, error);
    if (chosen && session->builder.context.keeps_times)
        keep_other_events(session);
    return chosen;
}
