#include "profile/profile.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    stack_tree_init(&profile->stacks);
}

void profile_free(struct profile *profile)
{
    for_each (input, &profile->open_inputs)
        input->close(input->state);
    vector_free(&profile->open_inputs);
    for_each (module, &profile->modules)
        vector_free(&module->searched);
    string_table_free(&profile->strings);
    table_free(&profile->modules);
    table_free(&profile->frames);
    table_free(&profile->extents);
    table_free(&profile->threads);
    table_free(&profile->process_files);
    table_free(&profile->events);
    stack_tree_free(&profile->stacks);
    table_free(&profile->samples);
    timeline_free(&profile->timeline);
    hardware_trace_free(&profile->trace);
    call_timing_free(&profile->calls);
    table_free(&profile->probes.functions);
    vector_free(&profile->notes);
}

void profile_note(struct profile *profile, enum note_level level, const char *format, ...)
{
    AUTO_FREE char *text = format_own_arguments(format), *copy = copy_string(text);
    struct note note = {.level = level, .text = profile_string(profile, message_resolve(text, AUDIENCE_CLI))};
    note.library_text = profile_string(profile, message_resolve(copy, AUDIENCE_LIBRARY));
    for_each (known, &profile->notes)
        if (known->text == note.text)
            return;
    vector_push(&profile->notes, note);
}

uint32_t profile_marker(struct profile *profile, const char *name)
{
    struct frame marker = {.name = profile_string(profile, name), .module = NONE, .kind = FRAME_MARKER};
    return table_intern(&profile->frames, &marker);
}

uint32_t profile_event(struct profile *profile, const char *name, uint32_t frequency, enum event_kind kind)
{
    struct event_key key = {profile_string(profile, name), frequency};
    uint32_t number = table_intern(&profile->events, &key);
    profile->events.items[number] = (struct event){key, profile->unit, kind, true};
    return number;
}

struct amount profile_total(const struct profile *profile)
{
    struct amount total = {0};
    for_each (sample, &profile->samples)
        amount_add(&total, sample->amount);
    return total;
}

bool profile_check_total(const struct profile *profile, const char *name, struct error *error)
{
    return amount_fits(profile_total(profile)) ||
           fail_as(error, ERROR_DAMAGED,
                   "%s: with it, the weights add up to more than 2^63. Unless it is damaged, read less at once", name);
}

void profile_raise_decimals(struct profile *profile, unsigned decimals)
{
    struct unit present = profile->unit;
    if (present.decimals >= decimals || (present.kind != UNIT_SAMPLES && present.kind != UNIT_FRACTIONS))
        return;
    uint64_t factor = power_of_ten(decimals - present.decimals);
    if (profile_total(profile).weight > INT64_MAX / factor)
        return;
    for_each (sample, &profile->samples)
        sample->amount.weight *= factor;
    profile->unit = unit_parse(&profile->strings, unit_with_decimals(decimals));
    for_each (event, &profile->events)
        event->unit = event->shown ? profile->unit : event->unit;
}
