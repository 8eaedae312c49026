#include "formats/event_choice.h"

#include "base/text.h"

bool input_event_matches(const struct input_event *event, const char *wanted, bool exact)
{
    if ((equal_strings(wanted, "all") && !event->is_derived) || equal_strings(event->name, wanted))
        return true;
    return !exact && (equal_strings(event->plain_name, wanted) ||
                      (starts_with(event->name, wanted) && strchr(event->separators, event->name[strlen(wanted)])));
}

// Lists the events that have samples and are chosen, or those that are not.
static text_buffer list_events(const struct event_choice *choice, bool chosen)
{
    enum { MOST_LISTED = 12 };
    text_buffer text = {0};
    size_t count = 0;
    for_each (event, &choice->events)
        if ((event->sample_count || chosen) && event->is_chosen == chosen && count++ < MOST_LISTED)
            text_format(&text, "%s%s (%s sample%s)", count > 1 ? ", " : "", event->name,
                        with_commas(event->sample_count).text, plural(event->sample_count));
    if (count > MOST_LISTED)
        text_format(&text, " and %zu more", count - MOST_LISTED);
    return text;
}

// Returns what follows the PMU in the name of a core's event, or NULL.
static const char *after_core(const char *name)
{
    bool is_core = starts_with(name, "cpu_") || starts_with(name, "armv") || starts_with(name, "apple_");
    return is_core && strchr(name, '/') ? strchr(name, '/') + 1 : NULL;
}

static bool differ_only_in_core(const struct input_event *a, const struct input_event *b)
{
    if (equal_strings(a->name, b->name))
        return a->core_kind != b->core_kind;
    return after_core(a->name) && after_core(b->name) && equal_strings(after_core(a->name), after_core(b->name));
}

static void choose_other_cores(struct event_choice *choice)
{
    const struct input_event *chosen = NULL;
    for_each (event, &choice->events)
        chosen = !chosen && event->is_chosen ? event : chosen;
    for_each (event, &choice->events)
        event->is_chosen |= chosen && event->has_weight && differ_only_in_core(event, chosen);
}

// "cpu_core/cycles/P" and "cpu_atom/cycles/P" become "cycles", and so one event of the profile.
static void share_names(struct event_choice *choice)
{
    struct input_event first = {0};
    bool is_shared = false;
    for_each (event, &choice->events) {
        first = !first.name && event->is_chosen ? *event : first;
        if (event->is_chosen && differ_only_in_core(event, &first)) {
            event->name = after_core(first.name) ? first.plain_name : first.name;
            is_shared = true;
        }
    }
    for_each (event, &choice->events)
        if (is_shared && event->is_chosen && event->name == first.name && after_core(first.name))
            event->name = first.plain_name;
}

void event_choice_add_other_cores(struct event_choice *choice)
{
    choose_other_cores(choice);
    share_names(choice);
}

bool event_choice_by_name(struct event_choice *choice, struct error *error)
{
    const char *wanted = choice->options->event, *name = choice->input->name;
    size_t count = 0;
    // An exact name comes first, so that "cycles:u" does not also give "cycles:k".
    for (int exact = 1; exact >= 0 && !count; exact--) {
        for_each (event, &choice->events) {
            bool is_default = !count && !(exact && event->kind == EVENT_OFF_CPU);
            event->is_chosen = event->has_weight && (wanted ? input_event_matches(event, wanted, exact) : is_default);
            count += event->is_chosen;
        }
    }
    if (!wanted)
        choose_other_cores(choice);
    AUTO_FREE text_buffer shown = list_events(choice, true), others = list_events(choice, false);
    if (!count)
        return fail_as(error, ERROR_INVALID_OPTION, "%s: it has no samples of an event '%s'. It has %s", name, wanted,
                       text_string(&others));
    if (!wanted && others.count)
        profile_note(choice->profile, NOTE_NOTICE, "%s: showing %s. With --event it also has %s", name,
                     text_string(&shown), others.items);
    share_names(choice);
    return true;
}

bool event_choice_set_unit(const struct event_choice *choice, const char *remedy, struct error *error)
{
    enum weighting weighting = choice->options->weighting;
    const char *unit = NULL, *name = choice->input->name;
    bool is_mixed = false;
    for_each (event, &choice->events) {
        is_mixed |= event->is_chosen && unit && !equal_strings(unit, event->unit);
        unit = event->is_chosen ? event->unit : unit;
    }
    unit = is_mixed || !unit || weighting == WEIGHT_SAMPLES ? "samples" : unit;
    if (weighting == WEIGHT_INSTRUCTIONS && !equal_strings(unit, "instructions"))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: " OPTION("weight") " instructions needs the event instructions%s", name, remedy);
    if (weighting == WEIGHT_PERIOD && is_mixed && !choice->options->collect)
        profile_note(choice->profile, NOTE_NOTICE, "%s: its events have different units, so each sample weighs 1",
                     name);
    return import_set_unit(choice->profile, choice->input, unit, error);
}

struct event_use input_event_show(struct profile *profile, const struct input_event *event)
{
    return (struct event_use){profile_event(profile, event->name, event->frequency, event->kind),
                              profile->unit.kind == UNIT_SAMPLES, .shown = true,
                              .is_off_cpu = event->kind == EVENT_OFF_CPU};
}

struct event_use input_event_keep(struct profile *profile, const struct input_event *event)
{
    struct event_key key = {profile_string(profile, event->name), event->frequency};
    uint32_t number = table_intern(&profile->events, &key);
    if (profile->events.items[number].shown)
        return (struct event_use){.event = NONE};
    profile->events.items[number] = (struct event){key, unit_parse(&profile->strings, event->unit), event->kind, false};
    return (struct event_use){.event = number, .is_off_cpu = event->kind == EVENT_OFF_CPU};
}
