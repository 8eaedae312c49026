#include "library/handles.h"

#include "base/gzip.h"
#include "base/output_file.h"
#include "formats/ctf/write.h"
#include "formats/folded/write.h"
#include "formats/import.h"
#include "formats/table.h"
#include "render/svg.h"
#include "render/viewer.h"

static bool write_ctf(const struct perflame_profile *handle, const char *path, struct error *error)
{
    const struct filter *filter = &handle->filter;
    if (handle->inputs.count > 1 || filter->focus.count || filter->exclude.count || filter->hide.count)
        return fail(error, "%s: a CTF trace is made of one recording, without focus, exclude and hide", path);
    struct ctf_trace trace;
    struct load_options load = handle->load;
    load.keeps_inputs = load.ignores_traces = true;
    struct profile again;
    profile_init(&again);
    bool written =
        ctf_trace_open(&trace, path, error) && import_profile(&again, handle->inputs.items[0], &load, error) &&
        ctf_write(&trace, &again, error) &&
        (trace.is_written || fail(error, "%s: CTF can be made only of a perf.data", handle->inputs.items[0])) &&
        ctf_trace_commit(&trace, error);
    ctf_trace_close(&trace);
    profile_free(&again);
    return written;
}

static void write_own_format(FILE *stream, const struct perflame_profile *handle, const char *name)
{
    const struct profile *profile = &handle->profile;
    struct quality quality = profile_quality(profile);
    if (equal_strings(name, "svg"))
        write_svg(stream, profile, &quality, (struct svg_options){.labels = handle->labels, .jobs = handle->load.jobs});
    else if (equal_strings(name, "html"))
        write_viewer(stream, profile, &quality,
                     (struct viewer_options){.labels = handle->labels, .jobs = handle->load.jobs});
    else
        write_folded(stream, profile, handle->labels);
}

static bool write_stream(const struct perflame_profile *handle, const char *name, const char *path, struct error *error)
{
    static const char *const own_formats[] = {"svg", "html", "folded"};
    const struct output_format *format = find_output_format(name);
    if (!format && !is_one_of(name, own_formats, COUNT_OF(own_formats)))
        return fail(error, "'%s' is not a format. perflame.h lists them", name);
    struct output_file output;
    if ((format && format->can_hold && !format->can_hold(&handle->profile, error)) ||
        !output_open(&output, path, error))
        return false;
    FILE *stream = ends_with(path, ".gz") ? gzip_open(output.stream, handle->load.jobs) : output.stream;
    if (format)
        format->write(stream, &handle->profile, (struct export_options){.labels = handle->labels});
    else
        write_own_format(stream, handle, name);
    if (stream != output.stream)
        fclose(stream);
    return output_commit(&output, error);
}

struct perflame_error *perflame_write(const struct perflame_profile *profile, const char *format, const char *path)
{
    struct error error;
    return outcome(equal_strings(format, "ctf") ? write_ctf(profile, path, &error)
                                                : write_stream(profile, format, path, &error),
                   &error);
}
