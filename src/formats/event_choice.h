// Chooses which of an input's events the profile shows, and in what unit. The readers of perf.data and of the text of
// `perf script` share it, so that --event and --weight mean the same for both.
#pragma once

#include "formats/reader.h"

// What becomes of one event's samples.
struct event_use {
    uint32_t event;        // the profile's number for it, or NONE if the samples are dropped
    uint64_t fixed_weight; // of each sample, or 0 to use its period
    uint64_t interval;     // If this is set, the weight is the time between samples, and usually this long.
    bool shown;            // Otherwise the samples go only into the timeline.
    bool is_off_cpu;       // A sample's period is the time for which its thread then stayed away.
};

// The reader describes the event, and owns the strings.
struct input_event {
    const char *name, *plain_name, *unit;
    const char *separators; // --event also matches a prefix of the name that one of these characters follows.
    uint64_t sample_count;
    uint32_t frequency;
    uint32_t core_kind; // It tells apart the events of a hybrid processor that have one name; else 0.
    enum event_kind kind;
    bool has_weight; // It has samples, or time that stands in for them. Otherwise it is never chosen by name.
    bool is_derived; // It weighs another event's samples in another way, so only its own name chooses it.
    bool is_chosen;
};

// The reader fills this in, and frees `events`.
struct event_choice {
    VECTOR(struct input_event) events;
    struct profile *profile;
    const struct input *input;
    const struct load_options *options;
};

// Whether `wanted` is "all", the event's name, or unless `exact` is set, its name without modifiers.
bool input_event_matches(const struct input_event *event, const char *wanted, bool exact);

// Chooses the events that --event names, or else the first on all kinds of core. Fails if none has that name.
bool event_choice_by_name(struct event_choice *choice, struct error *error);

// A hybrid processor has one event for each kind of core, such as cpu_core/cycles/ and cpu_atom/cycles/. This chooses
// the others that belong with the first chosen one, and gives them one name.
void event_choice_add_other_cores(struct event_choice *choice);

// Sets the profile's unit from the chosen events. Fails if earlier inputs have another, or if --weight instructions
// cannot apply; `remedy` then ends the message.
bool event_choice_set_unit(const struct event_choice *choice, const char *remedy, struct error *error);

// Adds an event to the profile as one that is shown. The profile's unit must be set.
struct event_use input_event_show(struct profile *profile, const struct input_event *event);

// Adds an event for the timeline alone. It is dropped if an earlier input shows it, perhaps in another unit.
struct event_use input_event_keep(struct profile *profile, const struct input_event *event);
