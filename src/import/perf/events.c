#include "import/perf/session.h"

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
                chosen[i] = !count && !(exact && starts_with(event->name, "offcpu-time"));
            else
                chosen[i] = equal_strings(wanted, "all") ||
                            (exact ? equal_strings(event->name, wanted) : is_called(event, wanted, &header->arena));
            chosen[i] &= event->sample_count > 0;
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
    session->counts_samples = weighting == WEIGHT_SAMPLES || !unit;
    return import_set_unit(session->profile, session->input, session->counts_samples ? "samples" : unit, error);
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
    struct event adopted = {profile_string(profile, event->name),
                            perf_event_has(event, ATTRIBUTE_FREQUENCY) ? (uint32_t)event->period : 0};
    session->events[number] = table_intern(&profile->events, &adopted);
    profile->stack_copy_size = MAX(profile->stack_copy_size, event->stack_copy_size);
    return true;
}

bool choose_events(struct session *session, struct error *error)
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
    session->events = allocate_nones(header->events.count);
    for (size_t i = 0; i < header->events.count; i++)
        done = done && (!chosen[i] || adopt_event(session, i, error));
    vector_free(&shown);
    vector_free(&others);
    free(chosen);
    return done;
}
