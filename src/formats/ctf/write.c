#include "formats/ctf/write.h"

#include "formats/ctf/events.h"
#include "formats/perf/load/load.h"

bool ctf_write(struct ctf_trace *trace, const struct profile *profile, struct error *error)
{
    struct perf_loader *source = perf_loader_of(profile);
    if (!source)
        return true;
    if (!source->recording.sample_count)
        return fail_as(
            error, ERROR_INVALID_OPTION,
            "%s: it has no samples, and a hardware trace cannot be written as CTF" CLI_ONLY(". Use --to chrome"),
            source->input->name);
    if (!source->recording.ordered_by_time)
        return fail_as(error, ERROR_INVALID_OPTION, "%s: its records have no times, which CTF needs. Record with -T",
                       source->input->name);
    AUTO_FREE spooled_events events = {0};
    AUTO_FREE frame_uses uses = {0};
    AUTO_FREE struct file *spools = allocate(source->options->jobs, sizeof *spools);
    int failure = ctf_encode_events(source, &events, &uses, spools);
    if (failure)
        error_set_as(error, ERROR_CANNOT_WRITE,
                     "%s: cannot keep its events in a temporary file: %s. Set TMPDIR to a folder with room",
                     trace->name, strerror(failure));
    progress_report(&source->options->progress, "writing", 0, 0);
    trace->event_count = events.count;
    trace->is_written = !failure && ctf_write_streams(trace, &events, spools, error) &&
                        ctf_trace_add(trace, "metadata", ctf_write_metadata, source, error) &&
                        ctf_write_symbol_files(trace, source, &uses, error);
    for (unsigned i = 0; i < source->options->jobs; i++)
        file_close(&spools[i]);
    return trace->is_written;
}
