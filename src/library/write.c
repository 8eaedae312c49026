// The public function that writes a profile.
#include "library/handles.h"

static bool write_profile(const struct perflame_profile *handle, const struct format *format, const char *path,
                          struct error *error)
{
    const struct filter *filter = &handle->filter;
    if (format->needs_inputs &&
        (handle->inputs.count > 1 || filter->focus.count || filter->exclude.count || filter->hide.count))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: a CTF trace is made of one recording, without focus, exclude and hide", path);
    struct driver_output output = {format, path, .may_gzip = true, .input = handle->inputs.items[0]};
    struct quality quality = profile_quality(&handle->profile);
    struct write_options options = {handle->labels, .jobs = handle->load.jobs, .quality = &quality,
                                    .names_event = handle->load.event != NULL};
    if (!format->needs_inputs)
        return driver_write(&output, &handle->profile, options, error);
    // A handle keeps no input open, since several threads may be using it.
    struct load_options load = handle->load;
    driver_prepare(&load, format);
    struct profile again;
    profile_init(&again);
    bool written =
        driver_load(&again, &handle->inputs, &load, filter, error) && driver_write(&output, &again, options, error);
    profile_free(&again);
    return written;
}

struct perflame_error *perflame_write(const struct perflame_profile *profile, const char *format, const char *path)
{
    const struct format *row = format_find_writer(format);
    struct error error;
    bool written = row ? write_profile(profile, row, path, &error)
                       : fail_as(&error, ERROR_INVALID_OPTION, "'%s' is not a format. perflame.h lists them", format);
    return library_result(written, &error);
}
