#include "library/handles.h"

#include "analysis/findings.h"
#include "base/parallel.h"
#include "formats/import.h"
#include "formats/table.h"

_Static_assert(PERFLAME_WEIGHT_INSTRUCTIONS == (int)WEIGHT_INSTRUCTIONS && PERFLAME_CLOCK_WALL == (int)CLOCK_WALL &&
                   PERFLAME_GROUP_NONE == (int)GROUP_NONE,
               "the public numbers are fixed");

const char *perflame_version(void)
{
    return PERFLAME_VERSION;
}

struct perflame_error *outcome(bool done, const struct error *error)
{
    return done ? NULL : memcpy(allocate(1, sizeof(struct perflame_error)), error, sizeof *error);
}

const char *perflame_error_message(const struct perflame_error *error)
{
    return error->error.message;
}

void perflame_error_free(struct perflame_error *error)
{
    free(error);
}

// An older program's struct is shorter. A newer one's may be longer, if it asks for nothing that we do not know.
static bool read_options(const struct perflame_options *given, struct perflame_options *options, struct error *error)
{
    *options = (struct perflame_options){0};
    if (!given)
        return true;
    if (given->size < sizeof given->size)
        return fail(error, "set the options' size to sizeof(struct perflame_options)");
    for (size_t i = sizeof *options; i < given->size; i++)
        if (((const char *)given)[i])
            return fail(error, "the options ask for more than libperflame " PERFLAME_VERSION " knows. Upgrade it");
    memcpy(options, given, MIN(given->size, sizeof *options));
    return ((unsigned)options->weight <= PERFLAME_WEIGHT_INSTRUCTIONS &&
            (unsigned)options->clock <= PERFLAME_CLOCK_WALL && (unsigned)options->group <= PERFLAME_GROUP_NONE) ||
           fail(error, "the options' weight, clock or group is none of its enum's values");
}

static const char *keep(struct perflame_profile *handle, const char *text)
{
    return text ? arena_copy_string(&handle->arena, text) : NULL;
}

static void keep_in(struct perflame_profile *handle, string_vector *list, const char *text)
{
    if (text)
        vector_push(list, keep(handle, text));
}

static void keep_id(number_ranges *list, uint32_t id)
{
    if (id)
        vector_push(list, (struct number_range){id, id});
}

static void adopt_options(struct perflame_profile *handle, const struct perflame_options *options)
{
    const struct output_format *format = options->format ? find_output_format(options->format) : NULL;
    bool is_viewer = options->format && equal_strings(options->format, "html");
    struct load_options *load = &handle->load;
    *load = (struct load_options){
        .event = keep(handle, options->event),
        .weighting = (enum weighting)options->weight,
        .clock = (enum clock_choice)options->clock,
        .search =
            {keep(handle, options->symfs), keep(handle, options->kallsyms), keep(handle, options->vmlinux), {0}, {0}},
        .inlined = !options->no_inline,
        .lines = options->lines || is_viewer || (format && format->has_lines),
        .addresses = format && format->has_addresses,
        .timeline = is_viewer || (format && format->has_times),
        .diagnose = is_viewer,
        .itrace = keep(handle, options->itrace),
        .joining = options->no_join ? JOIN_NONE
                   : options->join  ? JOIN_INFERRED
                                    : JOIN_STORED,
        .jobs = options->jobs ? MIN(options->jobs, MAX_JOBS) : default_jobs(),
    };
    keep_id(&load->selection.pids, options->pid);
    keep_id(&load->selection.tids, options->tid);
    keep_in(handle, &load->selection.names, options->comm);
    keep_in(handle, &load->search.debug_directories, options->debug_dir);
    if (options->map)
        vector_push(&load->search.maps, (struct map_option){NONE, keep(handle, options->map)});
    keep_in(handle, &handle->filter.focus, options->focus);
    keep_in(handle, &handle->filter.exclude, options->exclude);
    keep_in(handle, &handle->filter.hide, options->hide);
    handle->filter.short_names = options->short_names;
    handle->labels = (struct label_options){.grouping = (enum grouping)options->group, .lines = options->lines};
}

static void gather_warnings(struct perflame_profile *handle)
{
    struct profile *profile = &handle->profile;
    for_each (note, &profile->notes)
        if (note->level == NOTE_WARNING)
            vector_push(&handle->warnings, note->text);
    struct quality quality = profile_quality(profile);
    text_buffer text = {0};
    if (add_quality_warning(&text, profile, &quality))
        vector_push(&handle->warnings, profile_string(profile, text.items));
    vector_free(&text);
}

static bool load(struct perflame_profile *handle, const struct perflame_options *given, struct error *error)
{
    struct perflame_options options;
    if (!read_options(given, &options, error))
        return false;
    adopt_options(handle, &options);
    if (!filter_check(&handle->filter, error))
        return false;
    for_each (input, &handle->inputs)
        if (!import_profile(&handle->profile, *input, &handle->load, error))
            return false;
    if (!handle->profile.samples.count)
        return fail(error, "%s", handle->inputs.count ? "no sample has that pid, tid and comm" : "there is no input");
    if (!profile_filter(&handle->profile, &handle->filter, error))
        return false;
    gather_warnings(handle);
    return true;
}

struct perflame_error *perflame_load(const char *const *inputs, size_t count, const struct perflame_options *options,
                                     struct perflame_profile **profile)
{
    struct perflame_profile *handle = allocate(1, sizeof *handle);
    profile_init(&handle->profile);
    for (size_t i = 0; i < count; i++)
        keep_in(handle, &handle->inputs, inputs[i]);
    struct error error;
    bool loaded = load(handle, options, &error);
    if (!loaded)
        perflame_free(handle);
    *profile = loaded ? handle : NULL;
    return outcome(loaded, &error);
}

void perflame_free(struct perflame_profile *profile)
{
    if (!profile)
        return;
    profile_free(&profile->profile);
    vector_free(&profile->warnings);
    vector_free(&profile->inputs);
    load_options_free(&profile->load);
    filter_free(&profile->filter);
    arena_free(&profile->arena);
    free(profile);
}
