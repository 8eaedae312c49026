#include "formats/driver.h"

#include "base/gzip.h"
#include "base/output_file.h"
#include "formats/import.h"

#include <unistd.h>

void driver_prepare(struct load_options *options, const struct format *format)
{
    options->timeline |= format->needs_times;
    options->lines |= format->needs_lines;
    options->addresses |= format->needs_addresses;
    options->extents |= format->needs_extents;
    options->diagnose |= format->needs_diagnosis;
    options->heap_detail = MAX(options->heap_detail, format->heap_detail);
    options->keeps_inputs |= format->needs_inputs;
    options->ignores_traces |= format->needs_inputs; // a hardware trace has no records to write
}

bool driver_load(struct profile *profile, const string_vector *inputs, const struct load_options *options,
                 const struct filter *filter, struct error *error)
{
    if (!inputs->count)
        return fail_as(error, ERROR_INVALID_OPTION, "there is no input");
    for_each (input, inputs)
        if (!import_profile(profile, *input, options, error))
            return false;
    if (options->calls && profile->probes.functions.count)
        return true;
    if (!profile->samples.count && profile->may_be_empty)
        return true;
    if (!profile->samples.count && options->selection.calls.wants_ordinary)
        return fail_as(
            error, ERROR_NO_SAMPLES,
            "%s: no sample lies inside the ordinary calls, so all that `perflame report --slower-than` shows "
            "is the difference",
            inputs->items[0]);
    if (!profile->samples.count && profile->chosen_calls && !options->calls)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "%s: no sample lies inside those calls. For their waits, record with --off-cpu and give --clock "
                       "wall; for short calls, raise -F",
                       inputs->items[0]);
    if (!profile->samples.count && options->itrace && !options->selection.by_time)
        return fail_as(error, ERROR_NO_SAMPLES, "%s: " CLI_ONLY("--") "itrace took no sample of the chosen threads",
                       inputs->items[0]);
    if (!profile->samples.count)
        return fail_as(error, ERROR_NO_SAMPLES,
                       CLI_OR("%s: no sample is left after --pid, --tid, --comm, --cpu and --time. `perflame report "
                              "--by thread` lists its threads",
                              "no sample has that pid, tid and comm"),
                       inputs->items[0]);
    return profile_filter(profile, filter, error);
}

static bool write_folder(const struct driver_output *output, const struct profile *profile, struct error *error)
{
    struct ctf_trace own = {0}, *folder = output->folder ? output->folder : &own;
    bool written =
        (output->folder || ctf_trace_open(&own, output->path, error)) &&
        output->format->write_folder(folder, profile, error) &&
        (folder->is_written ||
         fail_as(
             error, ERROR_INVALID_OPTION,
             CLI_OR(
                 "%s: CTF needs the addresses and events of a perf.data, which this lacks. Use --to chrome or firefox",
                 "%s: CTF can be made only of a perf.data"),
             output->input, output->input)) &&
        ctf_trace_commit(folder, error);
    ctf_trace_close(&own);
    return written;
}

bool driver_write(const struct driver_output *output, const struct profile *profile, struct write_options options,
                  struct error *error)
{
    const struct format *format = output->format;
    if (format->can_hold && !format->can_hold(profile, error))
        return false;
    if (format->write_folder)
        return write_folder(output, profile, error);
    struct output_file file;
    if (!output_open(&file, output->path, error))
        return false;
    progress_report(&output->progress, isatty(fileno(file.stream)) ? NULL : "writing", 0, 0);
    FILE *stream =
        output->may_gzip && ends_with(output->path, ".gz") ? gzip_open(file.stream, options.jobs) : file.stream;
    format->write(stream, profile, options);
    if (stream != file.stream)
        fclose(stream);
    progress_report(&output->progress, NULL, 0, 0);
    return output_commit(&file, error);
}
