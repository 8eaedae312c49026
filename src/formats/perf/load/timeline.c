// The parts of the timeline that are not samples.
#include "formats/perf/load/schedule.h"
#include "formats/perf/trace_text.h"

struct marker {
    struct trace_printer printer; // without a tracepoint for an event that makes no marks
    uint32_t name;
};

static struct marker *prepare_markers(struct session *session)
{
    struct perf_header *header = &session->recording.header;
    struct marker *markers = allocate(header->events.count, sizeof *markers);
    for (uint32_t i = 0; i < header->events.count && !session->options->schedule_only; i++) {
        const struct tracepoint *tracepoint = perf_header_tracepoint(header, i);
        if (tracepoint && header->events.items[i].sample_count) {
            trace_printer_init(&markers[i].printer, tracepoint);
            markers[i].name = profile_string(session->profile, tracepoint->name);
        }
    }
    return markers;
}

static void add_mark(struct session *session, const struct marker *markers, const struct record *record,
                     text_buffer *text)
{
    struct perf_sample sample;
    if (!perf_sample_read(&session->recording.header, record, SAMPLE_WHOLE, &sample) ||
        !markers[sample.event].printer.tracepoint || sample.time < session->times.first ||
        sample.time > session->times.last || !ranges_hold(&session->options->selection.cpus, sample.cpu))
        return;
    uint32_t thread =
        selected_thread_at(session, sample.pid, sample.tid, recording_moment(&session->recording, record, &sample));
    if (thread == NONE)
        return;
    text_cut(text, 0);
    if (cursor_left(&sample.raw))
        trace_printer_add(&markers[sample.event].printer, sample.raw, text);
    struct mark mark = {sample.time, thread, sample.cpu, markers[sample.event].name,
                        profile_string(session->profile, text_string(text))};
    vector_push(&session->profile->timeline.marks, mark);
}

// Takes another pass over the records, so only for a recording that has something to add.
static void add_marks_and_schedule(struct session *session)
{
    struct recording *recording = &session->recording;
    if (!recording->header.tracepoints.all.count && !recording->off_cpu.has_switch_records)
        return;
    struct marker *markers = prepare_markers(session);
    struct scheduler scheduler = {0};
    byte_buffer buffer = {0};
    text_buffer text = {0};
    record_source_rewind(&recording->source);
    for (size_t i = 0; i < recording->source.chunks.count; i++) {
        struct chunk chunk = record_source_take(&recording->source, i, &buffer);
        struct bytes extent = {chunk.records.next, cursor_left(&chunk.records)};
        for (struct record record; chunk_next_record(&chunk, &record);) {
            scheduler_scan(&scheduler, &recording->header, &record);
            if (record.type == PERF_RECORD_SAMPLE)
                add_mark(session, markers, &record, &text);
        }
        if (chunk.file)
            file_release(chunk.file, extent);
        report_progress(&session->options->progress, "following the scheduler", i, recording->source.chunks.count);
    }
    scheduler_finish(&scheduler);
    if (recording->ordered_by_time)
        add_schedule(session, &scheduler);
    scheduler_free(&scheduler);
    for (size_t i = 0; i < recording->header.events.count; i++)
        trace_printer_free(&markers[i].printer);
    free(markers);
    vector_free(&buffer);
    vector_free(&text);
}

// A thread that takes one name twice has several lives, which workers meet in any order. Lives are numbered by time.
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

static void add_lifetime(struct session *session, const struct thread_comms *comms)
{
    const struct comm_interval *all = session->recording.tasks.comms.items, *last = &all[comms->last];
    struct lifetime lifetime = {all[comms->first].start, last->exited ? last->end : 0, comms->thread};
    vector_push(&session->profile->timeline.lifetimes, lifetime);
}

void complete_timeline(struct session *session)
{
    struct profile *profile = session->profile;
    size_t first_activity = profile->timeline.schedule.count;
    add_marks_and_schedule(session);
    comms_table seen = {0};
    for (size_t i = first_activity; i < profile->timeline.schedule.count; i++) {
        const struct activity *activity = &profile->timeline.schedule.items[i];
        if (activity->thread != NONE)
            note_comm(&seen, activity->thread,
                      tasks_comm_at(&session->recording.tasks, profile->threads.items[activity->thread].tid,
                                    activity->start));
    }
    for (size_t i = 0; i < session->options->jobs; i++)
        for_each (thread, &session->harvests[i].threads)
            if (thread->choice == THREAD_KEPT)
                note_comm(&seen, adopt_thread(session, thread->key), thread->key.comm);
    for_each (comms, &seen)
        add_lifetime(session, comms);
    table_free(&seen);
}

bool load_schedule(struct session *session, struct error *error)
{
    const struct perf_header *header = &session->recording.header;
    if (session->options->selection.cpus.count && header->events.count &&
        !(header->events.items[0].sample_type & PERF_SAMPLE_CPU))
        return fail(error, "%s: it does not say which CPU a thread ran on. For --cpu, record with --sample-cpu",
                    session->input->name);
    session->times = selection_times(&session->options->selection, session->recording.first_time);
    complete_timeline(session);
    return true;
}
