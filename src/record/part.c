#include "record/part.h"

#include "base/clock.h"
#include "profile/command.h"
#include "record/present_state.h"

#include <stdio.h>
#include <time.h>

// OUTPUT.20261231T235959.999Z, which sorts by time.
static char *period_path(const char *output)
{
    uint64_t now = clock_now(CLOCK_REALTIME);
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(now / NANOSECONDS_PER_SECOND)}, &(struct tm){0}));
    return format_string("%s.%s.%03uZ", output, stamp,
                         (unsigned)(now % NANOSECONDS_PER_SECOND / NANOSECONDS_PER_MILLISECOND));
}

struct part *part_create(const struct record_options *options, const struct written_event *events, size_t count,
                         struct error *error)
{
    struct part *part = allocate(1, sizeof *part);
    part->options = options;
    part->path = options->every ? period_path(options->output) : copy_string(options->output);
    if (!record_output_create(&part->output, part->path, error)) {
        record_output_close(&part->output);
        free(part->path);
        free(part);
        return NULL;
    }
    pipeline_begin(&part->pipeline, part->output.descriptor, events, count, options);
    text_buffer command = {0};
    command_add_shareable(&command, &options->command_line, NULL);
    put_counted_string(&part->pipeline.writer.features[FEATURE_SHAREABLE_COMMAND], text_string(&command));
    vector_free(&command);
    return part;
}

static void follow_output(struct part *part)
{
    free(part->path);
    part->path = copy_string(part->output.path);
}

void part_install(struct part *part)
{
    const struct record_options *options = part->options;
    struct error error;
    if (!record_output_install(&part->output, part->path, options->start_time, &error))
        options->logger.warning("%s. The recording is in %s", error.message, part->output.path);
    else if (!equal_strings(part->path, part->output.path))
        options->logger.warning("another recording is using the name %s, so this one goes to %s", part->path,
                                part->output.path);
    follow_output(part);
    if (!part->output.is_device)
        symbol_archive_set_output(&part->pipeline.archive, part->path);
}

void part_hand_over(struct part *part, struct part *next)
{
    byte_buffer records = {0}, *tracing_data = &part->pipeline.writer.features[FEATURE_TRACING_DATA];
    put_bytes(&next->pipeline.writer.features[FEATURE_TRACING_DATA], tracing_data->items, tracing_data->count);
    next->pipeline.archive.kallsyms = part->pipeline.archive.kallsyms;
    jit_files_hand_over(&part->pipeline.archive.jit, &next->pipeline.archive.jit);
    next->asks_jvms = part->asks_jvms;
    next->pipeline.deep_stacks = part->pipeline.deep_stacks;
    next->pipeline.account = part->pipeline.account;
    put_known_state(&records, &part->pipeline.recording.tasks);
    pipeline_feed(&next->pipeline, &records);
    vector_free(&records);
}

void part_finish(struct part *part)
{
    const struct record_options *options = part->options;
    struct record_pipeline *pipeline = &part->pipeline;
    int failure = pipeline->writer.failure;
    if (part->asks_jvms)
        jit_files_ask_jvms(&pipeline->archive.jit, &options->logger);
    if ((part->is_deleted = !record_output_locate(&part->output)))
        options->logger.warning("%s was deleted or replaced while it was being recorded", part->path);
    follow_output(part);
    pipeline_finish(pipeline, part->is_deleted || part->output.is_device ? NULL : part->path);
    if (pipeline->writer.failure && !failure)
        options->logger.warning("%s: cannot write its end: %s. What was written can be read", part->path,
                                strerror(pipeline->writer.failure));
    if (options->on_period && !part->is_deleted)
        options->on_period(options->context, part->path, pipeline->recording.sample_count);
    atomic_store(&part->finished, true);
}

static void *run_finisher(void *part)
{
    setpriority(PRIO_PROCESS, 0, 0); // only the reading of the rings is urgent
    part_finish(part);
    return NULL;
}

void part_finish_in_background(struct part *part)
{
    if (!(part->has_finisher = pthread_create(&part->finisher, NULL, run_finisher, part) == 0))
        part_finish(part);
}

void part_free(struct part *part, struct record_result *result)
{
    if (!part)
        return;
    struct record_pipeline *pipeline = &part->pipeline;
    if (part->has_finisher)
        pthread_join(part->finisher, NULL);
    if (!part->finished)
        perf_writer_finish(&pipeline->writer);
    if (result) {
        result->samples += pipeline->recording.sample_count;
        result->lost_samples += pipeline->recording.lost_samples;
        result->size += pipeline->writer.data_offset + pipeline->writer.data_size;
        result->cut_short |= pipeline->writer.failure != 0 || part->is_deleted;
        result->lacks_symbols |= pipeline->archive.has_failed;
        snprintf(result->path, sizeof result->path, "%s", part->path);
    }
    pipeline_free(pipeline);
    record_output_close(&part->output);
    free(part->path);
    free(part);
}
