#include "formats/perf/load/timeline.h"

#include "formats/perf/load/schedule.h"
#include "formats/perf/trace_text.h"

// The context of the pass over the records.
struct timeline_pass {
    struct perf_loader *loader;
    struct trace_printer *printers; // by event; without a tracepoint for one that makes no marks
    struct scheduler scheduler;
    text_buffer text;
};

static void add_mark(struct timeline_pass *pass, const struct record *record)
{
    struct perf_loader *loader = pass->loader;
    struct perf_sample sample;
    if (!perf_sample_read(&loader->recording.header, record, SAMPLE_WHOLE, &sample) ||
        !pass->printers[sample.event].tracepoint ||
        !time_is_selected(&loader->builder.context, sample.tid, sample.time, sample.cpu))
        return;
    uint32_t thread =
        perf_selected_thread(loader, sample.pid, sample.tid, recording_moment(&loader->recording, record, &sample));
    if (thread == NONE)
        return;
    const struct trace_printer *printer = &pass->printers[sample.event];
    text_cut(&pass->text, 0);
    if (cursor_left(&sample.raw))
        trace_printer_add(printer, sample.raw, &pass->text);
    struct mark mark = {sample.time, thread, sample.cpu, profile_string(loader->profile, printer->tracepoint->name),
                        profile_string(loader->profile, text_string(&pass->text))};
    vector_push(&loader->profile->timeline.marks, mark);
}

static void scan_chunk(void *context, struct chunk chunk, size_t index, unsigned job)
{
    (void)index, (void)job;
    struct timeline_pass *pass = context;
    for (struct record record; chunk_next_record(&chunk, &record);) {
        scheduler_scan(&pass->scheduler, &pass->loader->recording.header, &record);
        if (record.type == PERF_RECORD_SAMPLE)
            add_mark(pass, &record);
    }
}

// Takes another pass over the records, so only for a recording that has something to add.
static void add_marks_and_schedule(struct perf_loader *loader)
{
    struct recording *recording = &loader->recording;
    if (!recording->header.tracepoints.all.count && !recording->off_cpu.has_switch_records)
        return;
    AUTO_FREE struct trace_printer *printers = allocate(recording->header.events.count, sizeof *printers);
    for (uint32_t i = 0; i < recording->header.events.count && !loader->options->schedule_only; i++)
        if (perf_header_tracepoint(&recording->header, i) && recording->header.events.items[i].sample_count)
            trace_printer_init(&printers[i], perf_header_tracepoint(&recording->header, i));
    struct timeline_pass pass = {loader, .printers = printers};
    record_source_for_each_chunk(&recording->source, 1, &loader->options->progress, "following the scheduler",
                                 scan_chunk, &pass);
    scheduler_finish(&pass.scheduler);
    if (recording->ordered_by_time)
        perf_add_schedule(loader, &pass.scheduler);
    scheduler_free(&pass.scheduler);
    for (size_t i = 0; i < recording->header.events.count; i++)
        trace_printer_free(&printers[i]);
    vector_free(&pass.text);
}

// A thread that takes one name twice has several comm intervals, which workers meet in any order. Their numbers ascend
// with time.
struct thread_comms {
    uint32_t thread, first, last;
};

typedef TABLE(struct thread_comms) comms_table;

static void note_comm(comms_table *seen, uint32_t thread, uint32_t comm)
{
    if (comm == NONE)
        return;
    size_t known = seen->count;
    struct thread_comms *comms = table_entry(seen, &thread);
    comms->first = seen->count > known ? comm : MIN(comms->first, comm);
    comms->last = MAX(comms->last, comm);
}

void perf_complete_timeline(struct perf_loader *loader)
{
    struct profile *profile = loader->profile;
    size_t first_activity = profile->timeline.schedule.count;
    add_marks_and_schedule(loader);
    AUTO_FREE_TABLE comms_table seen = {0};
    for (size_t i = first_activity; i < profile->timeline.schedule.count; i++) {
        const struct activity *activity = &profile->timeline.schedule.items[i];
        if (activity->thread != NONE)
            note_comm(
                &seen, activity->thread,
                tasks_comm_at(&loader->recording.tasks, profile->threads.items[activity->thread].tid, activity->start));
    }
    for (size_t i = 0; i < loader->options->jobs; i++)
        for_each (thread, &loader->builder.workers[i].threads)
            if (thread->is_selected)
                note_comm(&seen, thread->in_profile, thread->key.comm);
    const struct comm_interval *all = loader->recording.tasks.comms.items;
    for_each (comms, &seen)
        vector_push(&profile->timeline.lifetimes,
                    (struct lifetime){all[comms->first].start, all[comms->last].exited ? all[comms->last].end : 0,
                                      comms->thread});
}
