// Choosing among the events of a text, as for perf.data, with nothing but their names to go by.
#include "formats/perf/event.h"
#include "formats/script/read.h"

struct named_event {
    struct script_event seen;
    const char *name, *plain_name, *unit;
    uint32_t number, frequency;
    enum event_kind kind;
    bool chosen;
};

struct chooser {
    struct profile *profile;
    const struct load_options *options;
    const char *input;
    VECTOR(struct named_event) events;
    struct string_table names;
    struct arena arena;
};

// "sched:sched_switch", but not "cycles:ppu".
bool is_tracepoint_name(struct cursor name)
{
    const uint8_t *colon = cursor_left(&name) ? memchr(name.next, ':', cursor_left(&name)) : NULL;
    for (const uint8_t *next = colon; colon && ++next < name.end && *next != '/';)
        if (!strchr("ukhpPGHSDIWebR:", *next))
            return !memchr(name.next, '/', (size_t)(colon - name.next));
    return false;
}

// From "# event : name = cycles, …, { sample_period, sample_freq } = 999, …, freq = 1".
static void find_frequency(struct named_event *event, struct cursor comments, struct arena *arena)
{
    const char *start = arena_format(arena, "# event : name = %s,", event->name);
    for (struct cursor line; next_line(&comments, &line);) {
        if (!line_starts_with(line, start))
            continue;
        const char *text = arena_copy(arena, line.next, cursor_left(&line)), *rate = strstr(text, "sample_freq } = ");
        if (rate && strstr(text, " freq = 1"))
            event->frequency = (uint32_t)strtoul(strchr(rate, '=') + 1, NULL, 10);
        return;
    }
}

static void describe_event(struct named_event *event, struct cursor comments, struct arena *arena)
{
    bool is_tracepoint =
        is_tracepoint_name(cursor_over((struct bytes){(const uint8_t *)event->name, strlen(event->name)}, false));
    struct perf_event attributes = {.name = event->name, .type = is_tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_RAW};
    const char *plain = event->plain_name = perf_event_plain_name(&attributes, arena);
    bool is_clock = equal_strings(plain, "cpu-clock") || equal_strings(plain, "task-clock");
    bool is_off_cpu = equal_strings(plain, "offcpu-time") || equal_strings(plain, "off-cpu");
    event->unit = is_tracepoint             ? "events"
                  : !event->seen.has_period ? "samples"
                  : is_clock || is_off_cpu  ? "nanoseconds"
                  : *plain                  ? plain
                                            : "events";
    event->name = *event->name ? event->name : "an unnamed event";
    find_frequency(event, comments, arena);
    event->kind = is_off_cpu                                                  ? EVENT_OFF_CPU
                  : is_clock || (strstr(plain, "cycles") && event->frequency) ? EVENT_ON_CPU
                                                                              : EVENT_OTHER;
}

static int compare_events(const void *first, const void *second)
{
    const struct named_event *a = first, *b = second;
    return COMPARE(a->seen.first, b->seen.first);
}

// Numbers from 0, though a name may be empty.
static uint32_t number_of(struct chooser *chooser, const char *name)
{
    return intern_bytes(&chooser->names, name, strlen(name) + 1) - 1;
}

static void gather_events(struct chooser *chooser, const struct script_reader *reader)
{
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        const struct profile *part = &reader->parts[job].profile;
        for (size_t i = 0; i < part->events.count; i++) {
            const struct script_event *seen = &reader->workers[job].events.items[i];
            const char *name = profile_text(part, part->events.items[i].key.name);
            uint32_t number = number_of(chooser, name);
            if (number == chooser->events.count)
                vector_push(&chooser->events,
                            (struct named_event){.seen.first = seen->first, .name = name, .number = number});
            struct script_event *sum = &chooser->events.items[number].seen;
            *sum = (struct script_event){MIN(sum->first, seen->first), sum->count + seen->count,
                                         sum->has_period || seen->has_period, sum->has_frame || seen->has_frame,
                                         sum->has_callchain || seen->has_callchain};
        }
    }
    for_each (event, &chooser->events)
        describe_event(event, reader->survey.comments, &chooser->arena);
    vector_sort(&chooser->events, compare_events);
}

static bool is_wanted(const struct named_event *event, const char *wanted, bool exact)
{
    if (equal_strings(wanted, "all") || equal_strings(event->name, wanted))
        return true;
    return !exact && (equal_strings(event->plain_name, wanted) ||
                      (starts_with(event->name, wanted) && event->name[strlen(wanted)] == '/'));
}

static const char *list_events(struct chooser *chooser, bool chosen)
{
    enum { MOST_LISTED = 12 };
    const char *list = "";
    size_t count = 0;
    for_each (event, &chooser->events)
        if (event->chosen == chosen && count++ < MOST_LISTED)
            list = arena_format(&chooser->arena, "%s%s%s (%s sample%s)", list, *list ? ", " : "", event->name,
                                with_commas(event->seen.count).text, plural(event->seen.count));
    return count > MOST_LISTED ? arena_format(&chooser->arena, "%s and %zu more", list, count - MOST_LISTED) : list;
}

static bool choose_by_name(struct chooser *chooser, struct error *error)
{
    const char *wanted = chooser->options->event;
    size_t count = 0;
    for (int exact = 1; exact >= 0 && !count; exact--) {
        for_each (event, &chooser->events) {
            event->chosen =
                wanted ? is_wanted(event, wanted, exact) : !count && !(exact && event->kind == EVENT_OFF_CPU);
            count += event->chosen;
        }
    }
    if (!count)
        return fail(error, "%s: it has no samples of an event '%s'. It has %s", chooser->input, wanted,
                    list_events(chooser, false));
    if (!wanted && count < chooser->events.count)
        profile_note(chooser->profile, NOTE_NOTICE, "%s: showing %s. With --event it also has %s", chooser->input,
                     list_events(chooser, true), list_events(chooser, false));
    return true;
}

static bool choose_by_clock(struct chooser *chooser, struct error *error)
{
    bool has_off_cpu = false, lacks_on_cpu = chooser->options->clock == CLOCK_WALL;
    for_each (event, &chooser->events) {
        bool is_off_cpu = event->kind == EVENT_OFF_CPU;
        event->chosen = equal_strings(event->unit, "nanoseconds") && (is_off_cpu || lacks_on_cpu);
        has_off_cpu |= event->chosen && is_off_cpu;
        lacks_on_cpu &= !event->chosen || is_off_cpu;
    }
    return (has_off_cpu && !lacks_on_cpu) ||
           fail(error,
                "%s: a text serves --clock only if it has the periods of %soffcpu-time. Name the perf.data instead",
                chooser->input, chooser->options->clock == CLOCK_WALL ? "cpu-clock and " : "");
}

static bool choose_unit(struct chooser *chooser, const struct input *input, struct error *error)
{
    enum weighting weighting = chooser->options->weighting;
    const char *unit = NULL;
    bool mixed = false;
    for_each (event, &chooser->events) {
        mixed |= event->chosen && unit && !equal_strings(unit, event->unit);
        unit = event->chosen ? event->unit : unit;
    }
    if (weighting == WEIGHT_INSTRUCTIONS && (mixed || !unit || !equal_strings(unit, "instructions")))
        return fail(error, "%s: --weight instructions needs the event instructions, with its periods", input->name);
    if (weighting == WEIGHT_PERIOD && mixed)
        profile_note(chooser->profile, NOTE_NOTICE, "%s: its events have different units, so each sample weighs 1",
                     input->name);
    return import_set_unit(chooser->profile, input, mixed || weighting == WEIGHT_SAMPLES ? "samples" : unit, error);
}

// An event that is not chosen is kept for the timeline, unless an earlier input shows it.
static struct event_fate fate_of(struct chooser *chooser, const struct named_event *event)
{
    struct profile *profile = chooser->profile;
    if (event->chosen)
        return (struct event_fate){profile_event(profile, event->name, event->frequency, event->kind),
                                   profile->unit.kind == UNIT_SAMPLES};
    if (!chooser->options->timeline)
        return (struct event_fate){.event = NONE};
    struct event_key key = {profile_string(profile, event->name), event->frequency};
    struct event *kept = table_entry(&profile->events, &key);
    if (kept->shown)
        return (struct event_fate){.event = NONE};
    *kept = (struct event){key, unit_parse(&profile->strings, event->unit), event->kind, false};
    return (struct event_fate){.event = (uint32_t)(kept - profile->events.items)};
}

static void merge_parts(struct chooser *chooser, const struct script_reader *reader)
{
    struct event_fate *fates = allocate(chooser->events.count, sizeof *fates);
    struct event_fate *own_fates = allocate(chooser->events.count, sizeof *own_fates);
    bool has_frame = false, has_callchain = false;
    for_each (event, &chooser->events) {
        fates[event->number] = fate_of(chooser, event);
        has_frame |= event->chosen && event->seen.has_frame;
        has_callchain |= event->chosen && event->seen.has_callchain;
    }
    for (unsigned job = 0; job < reader->options->jobs; job++) {
        const struct profile *part = &reader->parts[job].profile;
        for (size_t i = 0; i < part->events.count; i++)
            own_fates[i] = fates[number_of(chooser, profile_text(part, part->events.items[i].key.name))];
        merge_part(chooser->profile, part, own_fates);
    }
    if (!has_frame && chooser->profile->samples.count)
        profile_note(chooser->profile, NOTE_NOTICE,
                     "%s: its samples lack the field ip, so they have no stacks. Record with -g, and print them with "
                     "`perf script -F +ip,+sym,+dso`",
                     chooser->input);
    else if (!has_callchain && chooser->profile->samples.count)
        profile_note(chooser->profile, NOTE_NOTICE,
                     "%s: it has no callchains, so each stack is one frame. Record with -g or --call-graph dwarf",
                     chooser->input);
    free(own_fates);
    free(fates);
}

bool merge_script_events(struct profile *profile, const struct script_reader *reader, struct error *error)
{
    struct chooser chooser = {.profile = profile, .options = reader->options, .input = reader->input->name};
    gather_events(&chooser, reader);
    bool chosen = (chooser.events.count ||
                   fail(error, "%s: it is from perf script, but has no samples. Record for longer", chooser.input)) &&
                  (reader->options->clock == CLOCK_ON_CPU ? choose_by_name : choose_by_clock)(&chooser, error) &&
                  choose_unit(&chooser, reader->input, error);
    if (chosen)
        merge_parts(&chooser, reader);
    vector_free(&chooser.events);
    string_table_free(&chooser.names);
    arena_free(&chooser.arena);
    return chosen;
}
