#include "profile/profile.h"

#include "base/text.h"

void profile_init(struct profile *profile)
{
    *profile = (struct profile){0};
    stack_tree_init(&profile->stacks);
}

void profile_free(struct profile *profile)
{
    for_each (module, &profile->modules)
        vector_free(&module->searched);
    string_table_free(&profile->strings);
    table_free(&profile->modules);
    table_free(&profile->frames);
    table_free(&profile->threads);
    table_free(&profile->events);
    stack_tree_free(&profile->stacks);
    table_free(&profile->samples);
    timeline_free(&profile->timeline);
    hardware_trace_free(&profile->trace);
    vector_free(&profile->notes);
}

void profile_note(struct profile *profile, enum note_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_string_list(format, arguments);
    va_end(arguments);
    struct note note = {.level = level, .text = profile_string(profile, text)};
    free(text);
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

bool profile_is_timed(const struct profile *profile)
{
    return equal_strings(profile_text(profile, profile->unit), "nanoseconds");
}
