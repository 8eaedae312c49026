// Writes the doctor's findings for each event and clock that the viewer can show. They differ: a program that only
// waits is on none of the CPU's samples.
#include "analysis/findings.h"
#include "analysis/subset.h"
#include "render/text/diagnosis.h"
#include "render/viewer/data.h"

// Each diagnosis takes several passes over all stacks.
enum { MOST_EVENTS_JUDGED = 16 };

// One wait can outweigh all other samples together, so where there are waits a "sample" is a microsecond.
static bool is_judged_by_time(const struct profile *profile, const bool *chosen)
{
    for_each (event, &profile->events)
        if (chosen[event - profile->events.items] && event->kind == EVENT_OFF_CPU)
            return event_unit(profile, event)->kind == UNIT_NANOSECONDS && !profile->trace.is_exact;
    return false;
}

// Returns a profile with the samples of the chosen events, whose weights are nanoseconds if `by_time`. Free it with
// profile_subset_free().
static struct profile choose_samples(const struct viewer_data *data, const bool *chosen, bool by_time)
{
    const struct profile *profile = data->profile;
    struct profile subset = profile_without_samples(profile);
    for_each (sample, &profile->samples) {
        struct sample copy = *sample;
        uint32_t interval = by_time ? event_interval(profile, &profile->events.items[copy.key.event]) : 0;
        copy.amount.weight = interval ? copy.amount.count * interval : copy.amount.weight;
        if (chosen[copy.key.event] && !(interval && data->timed_counts[copy.key.event]))
            profile_add_sample(&subset, copy);
    }
    for_each (timed, &data->timeline.samples) {
        const struct event *event = &profile->events.items[timed->event];
        bool converts = by_time && event_interval(profile, event);
        uint64_t weight = converts ? timed->duration : timed->weight;
        if (chosen[timed->event] && (converts || !event->shown))
            profile_add_sample(
                &subset, (struct sample){{timed->stack, timed->thread, timed->event, timed->end, false}, {weight, 1}});
    }
    return subset;
}

static void count_microseconds(struct profile *subset)
{
    CLEANUP(profile_subset_free) struct profile timed = *subset;
    *subset = profile_counting_microseconds(&timed);
}

static void write_judgement(struct json *json, const struct viewer_data *data, const bool *chosen)
{
    bool by_time = is_judged_by_time(data->profile, chosen), is_shown = true;
    CLEANUP(profile_subset_free) struct profile subset = choose_samples(data, chosen, by_time);
    if (by_time)
        count_microseconds(&subset);
    json_open(json, '{');
    json_open(json_key(json, "events"), '[');
    for (size_t event = 0; event < subset.events.count; event++) {
        is_shown &= chosen[event] == subset.events.items[event].shown;
        if (chosen[event])
            json_number(json, event);
    }
    json_close(json, ']');
    struct quality quality = profile_quality(&subset);
    AUTO_FREE text_buffer text = {0};
    if (is_shown && !by_time)
        add_profile_summary(&text, &subset, &quality);
    else if (subset.samples.count)
        add_quality_summary(&text, &quality);
    json_string(json_key(json, "summary"), text_string(&text));
    json_bool(json_key(json, "doubtful"), add_quality_warning(&text, &subset, &quality));
    json_bool(json_key(json, "byTime"), by_time);
    json_raw(json_key(json, "diagnosis"), "");
    json_flush(json);
    write_judgement_json(json->stream, &subset, &quality, data->profile->throttles, by_time);
    json_close(json, '}');
}

// Returns the event of the Off-CPU clock, or NONE. findMeasure() in web/viewer/measure.js chooses the same.
static uint32_t find_waits(const struct viewer_data *data)
{
    uint32_t found = NONE;
    for (uint32_t i = 0; i < data->profile->events.count; i++) {
        const struct event *event = &data->profile->events.items[i];
        if (event->kind == EVENT_OFF_CPU && (event->shown || (data->timed_counts[i] && found == NONE)))
            found = i;
    }
    return found;
}

// Judges the events that have this name together with the event `waits`. Either may be NONE.
static void judge_unless_shown(struct json *json, const struct viewer_data *data, uint32_t name, uint32_t waits)
{
    const struct event *events = data->profile->events.items;
    AUTO_FREE bool *chosen = allocate(data->profile->events.count, sizeof *chosen);
    bool is_shown = true;
    for (uint32_t i = 0; i < data->profile->events.count; i++) {
        chosen[i] = events[i].key.name == name || i == waits;
        is_shown &= chosen[i] == events[i].shown;
    }
    if (!is_shown)
        write_judgement(json, data, chosen);
}

void viewer_write_diagnoses(struct json *json, const struct viewer_data *data)
{
    const struct profile *profile = data->profile;
    AUTO_FREE bool *shown = allocate(profile->events.count, sizeof *shown);
    for (size_t i = 0; i < profile->events.count; i++)
        shown[i] = profile->events.items[i].shown;
    write_judgement(json, data, shown);
    uint32_t waits = find_waits(data);
    if (waits != NONE)
        judge_unless_shown(json, data, NONE, waits);
    for (size_t i = 0; i < MIN(profile->events.count, MOST_EVENTS_JUDGED); i++) {
        const struct event *event = &profile->events.items[i];
        if (event->kind != EVENT_OFF_CPU)
            judge_unless_shown(json, data, event->key.name, NONE);
        if (event->kind == EVENT_ON_CPU && waits != NONE)
            judge_unless_shown(json, data, event->key.name, waits);
    }
}
