#include "record/segment.h"

#include "base/clock.h"
#include "profile/command.h"
#include "record/inherited.h"
#include "record/synthesize.h"

#include <stdio.h>
#include <time.h>

// Returns a name such as OUTPUT.20261231T235959.999Z, which sorts by time.
static char *period_path(const char *output)
{
    uint64_t now = clock_now(CLOCK_REALTIME);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(now / NANOSECONDS_PER_SECOND)}, &(struct tm){0}));
    return format_string("%s.%s.%03uZ", output, stamp,
                         (unsigned)(now % NANOSECONDS_PER_SECOND / NANOSECONDS_PER_MILLISECOND));
}

struct output_segment *segment_create(const struct record_options *options, const struct written_event *events,
                                      size_t count, struct error *error)
{
    struct output_segment *segment = allocate(1, sizeof *segment);
    segment->options = options;
    segment->path = options->every ? period_path(options->output) : copy_string(options->output);
    if (!record_output_create(&segment->output, segment->path, error)) {
        record_output_close(&segment->output);
        free(segment->path);
        free(segment);
        return NULL;
    }
    pipeline_begin(&segment->pipeline, segment->output.descriptor, events, count, options);
    AUTO_FREE text_buffer command = {0};
    command_add_shareable(&command, &options->command_line, NULL);
    put_shareable_command(&segment->pipeline.writer, text_string(&command));
    return segment;
}

static bool has_symbols_folder(const struct output_segment *segment)
{
    return !segment->is_deleted && !segment->output.is_device && !segment->options->dumps_threads;
}

static void follow_output(struct output_segment *segment)
{
    free(segment->path);
    segment->path = copy_string(segment->output.path);
}

void segment_install(struct output_segment *segment)
{
    const struct record_options *options = segment->options;
    struct error error;
    if (!record_output_install(&segment->output, segment->path, options->start_time, &error))
        options->logger.warning("%s. The recording is in %s", error.message, segment->output.path);
    else if (!equal_strings(segment->path, segment->output.path))
        options->logger.warning("another recording is using the name %s, so this one goes to %s", segment->path,
                                segment->output.path);
    follow_output(segment);
    if (has_symbols_folder(segment))
        symbol_archive_set_output(&segment->pipeline.archive, segment->path);
}

void segment_hand_over(struct output_segment *segment, struct output_segment *next)
{
    AUTO_FREE byte_buffer records = {0};
    const byte_buffer *tracing_data = &segment->pipeline.writer.features[FEATURE_TRACING_DATA];
    put_bytes(&next->pipeline.writer.features[FEATURE_TRACING_DATA], tracing_data->items, tracing_data->count);
    next->pipeline.archive.kernel_symbols = segment->pipeline.archive.kernel_symbols;
    jit_files_hand_over(&segment->pipeline.archive.jit, &next->pipeline.archive.jit);
    last_registers_hand_over(&segment->pipeline.last_registers, &next->pipeline.last_registers);
    next->pipeline.deep_stacks = segment->pipeline.deep_stacks;
    next->pipeline.account = segment->pipeline.account;
    synthesize_known_state(&records, &segment->pipeline.recording.tasks);
    pipeline_feed(&next->pipeline, &records);
    next->pipeline.repeater = segment->pipeline.repeater;
}

void segment_finish(struct output_segment *segment)
{
    const struct record_options *options = segment->options;
    struct record_pipeline *pipeline = &segment->pipeline;
    int failure = pipeline->writer.failure;
    if ((segment->is_deleted = !record_output_locate(&segment->output)))
        options->logger.warning("%s was deleted or replaced while it was being recorded", segment->path);
    follow_output(segment);
    pipeline_finish(pipeline, has_symbols_folder(segment) ? segment->path : NULL);
    if (pipeline->writer.failure && !failure)
        options->logger.warning("%s: cannot write its end: %s. What was written can be read", segment->path,
                                strerror(pipeline->writer.failure));
    if (options->on_period && !segment->is_deleted)
        options->on_period(options->context, segment->path, pipeline->recording.sample_count);
    atomic_store(&segment->finished, true);
}

static void *run_finisher(void *segment)
{
    inherited_restore_priority(); // Only the reading of the rings is urgent.
    segment_finish(segment);
    return NULL;
}

void segment_finish_in_background(struct output_segment *segment)
{
    if (!(segment->has_finisher = pthread_create(&segment->finisher, NULL, run_finisher, segment) == 0))
        segment_finish(segment);
}

void segment_free(struct output_segment *segment, struct record_result *result)
{
    if (!segment)
        return;
    struct record_pipeline *pipeline = &segment->pipeline;
    if (segment->has_finisher)
        pthread_join(segment->finisher, NULL);
    if (!segment->finished)
        perf_writer_finish(&pipeline->writer);
    result->samples += pipeline->recording.sample_count;
    result->lost_samples += pipeline->recording.lost_samples;
    result->size += pipeline->writer.data_offset + pipeline->writer.data_size;
    result->cut_short |= pipeline->writer.failure != 0 || segment->is_deleted;
    result->lacks_symbols |= pipeline->archive.has_failed;
    snprintf(result->path, sizeof result->path, "%s", segment->path);
    pipeline_free(pipeline);
    record_output_close(&segment->output);
    free(segment->path);
    free(segment);
}
