#include "cli/sides.h"

#include "cli/pipeline.h"
#include "formats/trial/runs.h"

// Loads the file, or else the query of the settings. Returns NULL on failure.
static struct profile *load_source(struct sides *sides, struct settings settings, const char *path, const char *name,
                                   struct error *error)
{
    struct side_source *source = allocate(1, sizeof *source);
    profile_init(&source->profile);
    text_buffer printable = {0};
    text_add_printable(&printable, name);
    text_cut(&printable, printable.count);
    source->name = printable.items;
    source->next = sides->sources;
    sides->sources = source;
    settings.operands = (string_vector){.items = &path, .count = path != NULL};
    return load_profile(&source->profile, &settings, error) ? &source->profile : NULL;
}

// Warns of poor stacks and names, and appends the profile's summary unless that is NULL.
static void describe(const struct profile *profile, text_buffer *summary)
{
    struct quality quality = profile_quality(profile);
    if (summary)
        add_profile_summary(summary, profile, &quality);
    warn_of_quality(profile, &quality);
}

static bool load_files(struct sides *sides, const struct settings *settings, enum side side, struct error *error)
{
    size_t split = settings->diff.before_count ? settings->diff.before_count : 1;
    size_t count = side == BEFORE ? split : settings->operands.count - split;
    const char **paths = settings->operands.items + (side == BEFORE ? 0 : split);
    if (count > MOST_REPEATS)
        return fail(error, "a side can have at most %d inputs. Push them, and compare with --db", MOST_REPEATS);
    uint64_t samples = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile *profile = load_source(sides, *settings, paths[i], paths[i], error);
        if (!profile)
            return false;
        describe(profile, count == 1 ? &sides->summaries[side] : NULL);
        for_each (sample, &profile->samples)
            samples += sample->amount.count;
        vector_push(&sides->inputs[side], (struct comparison_input){.profile = profile, .event = NONE});
    }
    text_add(&sides->names[side], source_of(sides->inputs[side].items)->name);
    if (count > 1) {
        text_format(&sides->names[side], " and %zu more", count - 1);
        text_format(&sides->summaries[side], "%s sample%s in %zu recordings", with_commas(samples).text,
                    plural(samples), count);
    }
    return true;
}

static bool load_query(struct sides *sides, const struct settings *settings, enum side side, struct error *error)
{
    AUTO_FREE string_vector where = {0};
    AUTO_FREE text_buffer name = {0};
    for_each (label, &settings->query.where)
        vector_push(&where, *label);
    for_each (label, &settings->diff.labels[side]) {
        vector_push(&where, *label);
        text_format(&name, "%s%s", name.count ? " " : "", *label);
    }
    vector_push(&sides->inputs[side], (struct comparison_input){.event = NONE});
    struct comparison_input *input = sides->inputs[side].items;
    struct settings own = *settings;
    own.query.where = where;
    AUTO_FREE index_vector sizes = {0};
    own.diff.repeat_sizes = &sizes;
    if (!(input->profile = load_source(sides, own, NULL, text_string(&name), error)))
        return false;
    for_each (size, &sizes)
        vector_push(&input->groups, (struct sample_group){.runs = *size});
    for_each (sample, &input->profile->samples)
        vector_push(&input->groups.items[input->profile->threads.items[sample->key.thread].pid].samples, *sample);
    text_add(&sides->names[side], source_of(input)->name);
    describe(input->profile, &sides->summaries[side]);
    if (input->groups.count > 1)
        text_format(&sides->summaries[side], "; %zu repeats", input->groups.count);
    return true;
}

// The reader of folded stacks makes an event of each column.
static bool load_columns(struct sides *sides, struct settings *settings, const char *path, struct error *error)
{
    settings->load.event = "all";
    struct profile *profile = load_source(sides, *settings, path, path, error);
    if (!profile)
        return false;
    describe(profile, NULL);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        struct event_key key = {.name = profile_string(profile, name_of_side(side))};
        uint32_t event = table_find(&profile->events, &key);
        if (event == NONE)
            return fail(
                error,
                "%s: it is one profile, and not folded stacks with two weights a line. Name both BEFORE and AFTER",
                path);
        vector_push(&sides->inputs[side], (struct comparison_input){.profile = profile, .event = event});
        text_add(&sides->names[side], sides->sources->name);
        text_format(&sides->summaries[side], "its %s column", side == BEFORE ? "first" : "second");
    }
    return true;
}

bool sides_load_trial(struct sides *sides, const struct settings *settings, const char *folder,
                      const run_pair_vector *pairs, struct error *error)
{
    // A run that has lost its samples would count as one that cost nothing.
    if (settings->load.selection.by_time)
        return fail(error, "%s: its runs are compared whole, so leave --time out", folder);
    struct settings own = *settings;
    own.load.timeline = true;
    const struct profile *profile = load_source(sides, own, folder, folder, error);
    if (!profile)
        return false;
    if (profile->is_incomplete)
        return fail_as(error, ERROR_DAMAGED, "%s: its recording is incomplete. Copy it again, or repeat the comparison",
                       folder);
    describe(profile, NULL);
    sides->is_paired = true;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        vector_push(&sides->inputs[side], (struct comparison_input){.profile = profile, .event = NONE});
        sample_group_vector *groups = &sides->inputs[side].items->groups;
        trial_split(groups, pairs, profile, side);
        uint64_t samples = 0;
        for_each (group, groups)
            samples += group->samples.count;
        if (!samples)
            return fail_as(error, ERROR_NO_SAMPLES, "%s: the runs %s have no samples, so there is nothing to compare",
                           folder, name_of_side(side));
        text_format(&sides->names[side], "%s (%s)", sides->sources->name, name_of_side(side));
        text_format(&sides->summaries[side], "%s sample%s in %s run%s", with_commas(samples).text, plural(samples),
                    with_commas(pairs->count).text, plural(pairs->count));
    }
    return true;
}

// Each call counts as a run, so that costs are compared per call.
static bool load_calls(struct sides *sides, const struct settings *settings, const char *path, struct error *error)
{
    if (equal_strings(path, "-"))
        return fail(error, "the recording is read once for each side, so it cannot be standard input. Name the file");
    for (enum side side = SIDE_COUNT; side-- > BEFORE;) {
        struct settings own = *settings;
        own.load.selection.calls.wants_ordinary = side == BEFORE;
        struct profile *profile = load_source(sides, own, path, path, error);
        if (!profile)
            return false;
        vector_push(&sides->inputs[side], (struct comparison_input){.profile = profile, .event = NONE});
        sample_group_vector *groups = &sides->inputs[side].items->groups;
        vector_push(groups, (struct sample_group){.runs = (uint32_t)MIN(profile->chosen_calls, UINT32_MAX)});
        for_each (sample, &profile->samples)
            vector_push(&groups->items->samples, *sample);
        text_format(&sides->names[side], "%s (%s calls)", sides->sources->name, side == BEFORE ? "ordinary" : "slow");
        text_format(&sides->summaries[side], "%s; ", profile_text(profile, profile->call_choice));
        describe(profile, &sides->summaries[side]);
    }
    return sides->are_calls = true;
}

static void share_decimals(struct sides *sides)
{
    unsigned most = 0;
    for (const struct side_source *source = sides->sources; source; source = source->next)
        most = MAX(most, source->profile.unit.decimals);
    for (struct side_source *source = sides->sources; source; source = source->next)
        profile_raise_decimals(&source->profile, most);
}

static bool load_both(struct sides *sides, struct settings *settings, struct error *error)
{
    if (settings->operands.count == 1) {
        const char *path = settings->operands.items[0];
        AUTO_FREE run_pair_vector pairs = {0};
        if (settings->load.selection.calls.is_given)
            return load_calls(sides, settings, path, error);
        return is_trial_folder(path)
                   ? trial_runs_read(path, &pairs, error) && sides_load_trial(sides, settings, path, &pairs, error)
                   : load_columns(sides, settings, path, error);
    }
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        if (!(settings->query.url ? load_query : load_files)(sides, settings, side, error))
            return false;
    share_decimals(sides);
    return true;
}

bool sides_load(struct sides *sides, struct settings *settings, struct error *error)
{
    if (!load_both(sides, settings, error))
        return false;
    // A function may well be on one side only.
    AUTO_FREE string_vector names = {0};
    for (const struct side_source *source = sides->sources; source; source = source->next)
        list_frame_names(&names, &source->profile);
    warn_of_unmatched_patterns(&settings->filter, &names);
    return true;
}

bool have_one_unit(const struct profile *a, const struct profile *b)
{
    return equal_strings(profile_text(a, a->unit.name), profile_text(b, b->unit.name));
}

const struct side_source *sides_find_other_unit(const struct sides *sides)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        for_each (input, &sides->inputs[side])
            if (!have_one_unit(input->profile, sides->inputs[BEFORE].items->profile))
                return source_of(input);
    return NULL;
}

bool sides_are_whole_runs(const struct sides *sides)
{
    for (const struct side_source *source = sides->sources; source && !sides->is_paired; source = source->next)
        if (!source->profile.whole_runs || source->profile.unit.kind == UNIT_SAMPLES)
            return false;
    return !sides_find_other_unit(sides);
}

void sides_free(struct sides *sides)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for_each (input, &sides->inputs[side])
            sample_groups_free(&input->groups);
        vector_free(&sides->inputs[side]);
        vector_free(&sides->names[side]);
        vector_free(&sides->summaries[side]);
    }
    for (struct side_source *source; (source = sides->sources);) {
        sides->sources = source->next;
        profile_free(&source->profile);
        free(source->name);
        free(source);
    }
}
