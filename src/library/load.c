// The public functions that load a profile, and those of errors.
#include "library/handles.h"

#include "analysis/findings.h"
#include "analysis/subset.h"
#include "base/parallel.h"

_Static_assert(PERFLAME_WEIGHT_INSTRUCTIONS == (int)WEIGHT_INSTRUCTIONS && PERFLAME_CLOCK_WALL == (int)CLOCK_WALL &&
                   PERFLAME_GROUP_NONE == (int)GROUP_NONE && PERFLAME_ERROR_CANCELLED == (int)ERROR_CANCELLED,
               "the public numbers are fixed");

const char *perflame_version(void)
{
    return PERFLAME_VERSION;
}

struct perflame_error *library_result(bool done, const struct error *error)
{
    if (done)
        return NULL;
    struct perflame_error *result = allocate(1, sizeof *result);
    result->error = *error;
    message_resolve(result->error.message, AUDIENCE_LIBRARY);
    return result;
}

enum perflame_error_code perflame_error_code(const struct perflame_error *error)
{
    return (enum perflame_error_code)error->error.code;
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
        return fail_as(error, ERROR_INVALID_OPTION, "set the options' size to sizeof(struct perflame_options)");
    for (size_t i = sizeof *options; i < given->size; i++)
        if (((const char *)given)[i])
            return fail_as(error, ERROR_INVALID_OPTION,
                           "the options ask for more than libperflame " PERFLAME_VERSION " knows. Upgrade it");
    memcpy(options, given, MIN(given->size, sizeof *options));
    return ((unsigned)options->weight <= PERFLAME_WEIGHT_INSTRUCTIONS &&
            (unsigned)options->clock <= PERFLAME_CLOCK_WALL && (unsigned)options->group <= PERFLAME_GROUP_NONE) ||
           fail_as(error, ERROR_INVALID_OPTION, "the options' weight, clock or group is none of its enum's values");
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
    struct load_options *load = &handle->load;
    *load = (struct load_options){
        .event = keep(handle, options->event),
        .weighting = (enum weighting)options->weight,
        .clock = (enum clock_choice)options->clock,
        .search =
            {keep(handle, options->symfs), keep(handle, options->kallsyms), keep(handle, options->vmlinux), {0}, {0}},
        .inlined = !options->no_inline,
        .lines = options->lines,
        .itrace = keep(handle, options->itrace),
        .joining = options->no_join ? JOIN_NONE
                   : options->join  ? JOIN_INFERRED
                                    : JOIN_STORED,
        .jobs = options->jobs ? MIN(options->jobs, MAX_JOBS) : default_jobs(),
    };
    const struct format *format = options->format ? format_find_writer(options->format) : NULL;
    if (format && !format->needs_inputs) // perflame_write() opens the input again
        driver_prepare(load, format);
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
            vector_push(&handle->warnings, note->library_text);
    struct quality quality = profile_quality(profile);
    CLEANUP(profile_subset_free) struct profile view = {0};
    const struct profile *judged = judge_by_time(profile, &view, &quality);
    AUTO_FREE text_buffer text = {0};
    if (add_quality_warning(&text, judged, &quality))
        vector_push(&handle->warnings, profile_string(profile, message_resolve(text.items, AUDIENCE_LIBRARY)));
}

struct cancellation {
    struct perflame_options options;
    atomic_bool was_requested;
};

// The host's callback may say yes only once, but the work needs every later answer to be the same.
static bool is_cancelled(void *context)
{
    struct cancellation *cancellation = context;
    if (!cancellation->was_requested && cancellation->options.is_cancelled(cancellation->options.cancel_context))
        cancellation->was_requested = true;
    return cancellation->was_requested;
}

static bool load(struct perflame_profile *handle, const struct perflame_options *given, struct error *error)
{
    struct cancellation cancellation = {0};
    if (!read_options(given, &cancellation.options, error))
        return false;
    adopt_options(handle, &cancellation.options);
    if (!filter_check(&handle->filter, error)) {
        error->code = ERROR_INVALID_OPTION;
        return false;
    }
    struct load_options options = handle->load;
    if (cancellation.options.is_cancelled)
        options.progress = (struct progress){.is_cancelled = is_cancelled, .context = &cancellation};
    if (!driver_load(&handle->profile, &handle->inputs, &options, &handle->filter, error))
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
    return library_result(loaded, &error);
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
