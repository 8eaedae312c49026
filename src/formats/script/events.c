// Chooses among the events of a text, with nothing but their names to go by.
#include "formats/perf/event.h"
#include "formats/script/read.h"

bool is_tracepoint_name(struct cursor name)
{
    const uint8_t *colon = cursor_left(&name) ? memchr(name.next, ':', cursor_left(&name)) : NULL;
    for (const uint8_t *next = colon; colon && ++next < name.end && *next != '/';)
        if (!strchr("ukhpPGHSDIWebR:", *next))
            return !memchr(name.next, '/', (size_t)(colon - name.next));
    return false;
}

bool is_off_cpu_name(const char *name)
{
    return starts_with(name, "offcpu-time") || equal_strings(name, "off-cpu");
}

static void describe_event(struct input_event *event, const struct script_event *seen, const struct script_probe *probe,
                           struct arena *arena)
{
    bool is_tracepoint =
        is_tracepoint_name(cursor_over((struct bytes){(const uint8_t *)seen->name, strlen(seen->name)}, false));
    struct perf_event attributes = {.name = seen->name, .type = is_tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_RAW};
    const char *plain = event->plain_name = perf_event_plain_name(&attributes, arena);
    bool is_clock = equal_strings(plain, "cpu-clock") || equal_strings(plain, "task-clock");
    bool is_off_cpu = is_off_cpu_name(plain);
    event->unit = is_tracepoint            ? "events"
                  : !seen->has_period      ? "samples"
                  : is_clock || is_off_cpu ? "nanoseconds"
                  : *plain                 ? plain
                                           : "events";
    event->name = *seen->name ? seen->name : "an unnamed event";
    // The comment goes on "…, { sample_period, sample_freq } = 999, …, freq = 1".
    struct cursor comment = script_comment(probe, arena_format(arena, "# event : name = %s,", event->name));
    const char *text = arena_copy(arena, comment.next, cursor_left(&comment)), *rate = strstr(text, "sample_freq } = ");
    event->frequency = rate && strstr(text, " freq = 1") ? (uint32_t)strtoul(strchr(rate, '=') + 1, NULL, 10) : 0;
    event->kind = is_off_cpu                                                  ? EVENT_OFF_CPU
                  : is_clock || (strstr(plain, "cycles") && event->frequency) ? EVENT_ON_CPU
                                                                              : EVENT_OTHER;
}

static int compare_first_samples(const void *first, const void *second)
{
    const struct script_event *const *a = first, *const *b = second;
    return COMPARE((*a)->first, (*b)->first);
}

// Merges the workers' events by name, in the order in which the text first has them, and sets their `number`.
static void list_events(struct event_choice *choice, const struct script_reader *reader, struct arena *arena)
{
    AUTO_FREE VECTOR(struct script_event *) all = {0};
    CLEANUP(string_table_free) struct string_table names = {0};
    for (unsigned job = 0; job < reader->options->jobs; job++)
        for_each (seen, &reader->workers[job].events)
            vector_push(&all, seen);
    vector_sort(&all, compare_first_samples);
    for_each (entry, &all) {
        struct script_event *seen = *entry;
        seen->number = intern_bytes(&names, seen->name, strlen(seen->name) + 1) - 1; // A name may be empty.
        if (seen->number >= choice->events.count)
            vector_push(&choice->events, (struct input_event){.separators = "/", .has_weight = true});
        struct input_event *event = &choice->events.items[seen->number];
        if (!event->name || seen->has_period)
            describe_event(event, seen, &reader->probe, arena);
        event->sample_count += seen->count;
    }
}

static bool choose_by_clock(struct event_choice *choice, struct error *error)
{
    bool has_off_cpu = false, lacks_on_cpu = choice->options->clock == CLOCK_WALL;
    for_each (event, &choice->events) {
        bool is_off_cpu = event->kind == EVENT_OFF_CPU;
        event->is_chosen = equal_strings(event->unit, "nanoseconds") && (is_off_cpu || lacks_on_cpu);
        has_off_cpu |= event->is_chosen && is_off_cpu;
        lacks_on_cpu &= !event->is_chosen || is_off_cpu;
    }
    return (has_off_cpu && !lacks_on_cpu) ||
           fail_as(error, ERROR_INVALID_OPTION,
                   "%s: a text serves " OPTION(
                       "clock") " only if it has the periods of %soffcpu-time. Name the perf.data instead",
                   choice->input->name, choice->options->clock == CLOCK_WALL ? "cpu-clock and " : "");
}

static void merge_shards(const struct event_choice *choice, const struct script_reader *reader)
{
    struct profile *profile = choice->profile;
    AUTO_FREE VECTOR(struct event_use) uses = {0}, own_uses = {0};
    vector_reserve(&uses, choice->events.count);
    for_each (event, &choice->events)
        vector_push(&uses, event->is_chosen            ? input_event_show(profile, event)
                           : reader->options->timeline ? input_event_keep(profile, event)
                                                       : (struct event_use){.event = NONE});
    bool has_frame = false, has_callchain = false;
    for (unsigned job = 0; job < reader->options->jobs; job++, own_uses.count = 0) {
        for_each (seen, &reader->workers[job].events) {
            vector_push(&own_uses, uses.items[seen->number]);
            has_frame |= vector_last(&own_uses)->shown && seen->has_frame;
            has_callchain |= vector_last(&own_uses)->shown && seen->has_callchain;
        }
        text_merge_shard(profile, &reader->shards[job].profile, own_uses.items);
    }
    if (!has_frame && profile->samples.count)
        profile_note(profile, NOTE_NOTICE,
                     "%s: its samples lack the field ip, so they have no stacks. Record with -g, and print them with "
                     "`perf script -F +ip,+sym,+dso`",
                     choice->input->name);
    else if (!has_callchain && profile->samples.count)
        profile_note(profile, NOTE_NOTICE,
                     "%s: it has no callchains, so each stack is one frame. Record with -g or --call-graph dwarf",
                     choice->input->name);
}

bool merge_script_events(struct profile *profile, const struct script_reader *reader, struct error *error)
{
    AUTO_FREE struct event_choice choice = {{0}, profile, reader->input, reader->options};
    CLEANUP(arena_free) struct arena arena = {0};
    list_events(&choice, reader, &arena);
    if (!choice.events.count)
        return fail_as(error, ERROR_NO_SAMPLES, "%s: it is from perf script, but has no samples. Record for longer",
                       reader->input->name);
    if (!(reader->options->clock == CLOCK_ON_CPU ? event_choice_by_name : choose_by_clock)(&choice, error) ||
        !event_choice_set_unit(&choice, ", with its periods", error))
        return false;
    merge_shards(&choice, reader);
    return true;
}
