#include "formats/chrome/write.h"

#include "analysis/tracks.h"
#include "base/json_writer.h"

enum { MICROSECOND_PLACES = 3, MICROSECOND = 1000, SHORTEST_ROUNDED_INTERVAL = 10 * MICROSECOND };

struct chrome_writer {
    struct json json;
    const struct profile *profile;
    struct write_options options;
    text_buffer text;
    VECTOR(struct track_marker) slices; // callers first, which is how viewers nest slices that start together
    VECTOR(size_t) open;                // slices, from the root
    index_vector entered;
};

static struct json *begin_event(struct chrome_writer *writer, const struct thread *thread, const char *phase,
                                const char *name)
{
    struct json *json = &writer->json;
    json_open(json, '{');
    json_string(json_key(json, "ph"), phase);
    json_string(json_key(json, "name"), name);
    json_signed(json_key(json, "pid"), (int32_t)thread->pid);
    json_signed(json_key(json, "tid"), (int32_t)thread->tid);
    return json;
}

static void write_name(struct chrome_writer *writer, const struct thread *thread, const char *of, uint32_t name)
{
    struct json *json = begin_event(writer, thread, "M", of);
    json_open(json_key(json, "args"), '{');
    json_string(json_key(json, "name"), profile_text(writer->profile, name));
    json_close(json, '}');
    json_close(json, '}');
}

static void write_slice(struct chrome_writer *writer, const struct thread *thread, const struct track_marker *slice)
{
    static const char *const categories[] = {
        [FRAME_USER] = "user", [FRAME_KERNEL] = "kernel", [FRAME_JIT] = "jit", [FRAME_MARKER] = "other"};
    const struct frame *frame = profile_top_frame(writer->profile, slice->stack);
    const char *name = profile_text(writer->profile, frame->name);
    if (writer->options.labels.lines) {
        text_cut(&writer->text, 0);
        add_frame_label(&writer->text, writer->profile, frame, true);
        name = writer->text.items;
    }
    struct json *json = begin_event(writer, thread, "X", name);
    json_string(json_key(json, "cat"), categories[frame->kind]);
    json_decimal(json_key(json, "ts"), slice->start, MICROSECOND_PLACES);
    json_decimal(json_key(json, "dur"), slice->end - slice->start, MICROSECOND_PLACES);
    json_close(json, '}');
}

// A probed call is asynchronous, because it need not nest with the samples' slices, nor in Go with other calls.
static void write_probed_call(struct chrome_writer *writer, const struct thread *thread,
                              const struct track_marker *call)
{
    const struct span *span = &writer->profile->timeline.spans.items[call->span];
    const char *name = profile_text(writer->profile, profile_top_frame(writer->profile, span->stack)->name);
    for (int is_end = 0; is_end <= 1; is_end++) {
        struct json *json = begin_event(writer, thread, is_end ? "e" : "b", name);
        json_string(json_key(json, "cat"), "call");
        json_number(json_key(json, "id"), call->span + 1);
        json_decimal(json_key(json, "ts"), is_end ? call->end : call->start, MICROSECOND_PLACES);
        if (!is_end) {
            json_open(json_key(json, "args"), '{');
            json_number(json_key(json, "tid"), thread->tid);
            json_string(json_key(json, "outcome"), call_outcome_phrase(span->outcome));
            json_close(json, '}');
        }
        json_close(json, '}');
    }
}

static void write_tracepoint(struct chrome_writer *writer, const struct thread *thread,
                             const struct track_marker *marker)
{
    const struct mark *mark = &writer->profile->timeline.marks.items[marker->mark];
    struct json *json = begin_event(writer, thread, "i", profile_text(writer->profile, mark->name));
    json_raw(json, "\"cat\":\"tracepoint\",\"s\":\"t\"");
    json_decimal(json_key(json, "ts"), marker->start, MICROSECOND_PLACES);
    json_open(json_key(json, "args"), '{');
    json_index(json_key(json, "cpu"), mark->cpu);
    json_string(json_key(json, "fields"), profile_text(writer->profile, mark->fields));
    json_close(json, '}');
    json_close(json, '}');
}

static uint32_t open_stack(const struct chrome_writer *writer)
{
    return writer->open.count ? writer->slices.items[*vector_last(&writer->open)].stack : EMPTY_STACK;
}

// Ends the slices that the stack does not have, and begins those that it adds.
static void move_to(struct chrome_writer *writer, uint32_t stack, uint64_t time)
{
    while (open_stack(writer) != stack) {
        if (open_stack(writer) > stack) { // so it is not among that one's callers
            writer->slices.items[writer->open.items[--writer->open.count]].end = time;
        } else {
            vector_push(&writer->entered, stack);
            stack = stack_at(&writer->profile->stacks, stack).caller;
        }
    }
    while (writer->entered.count) {
        size_t slice = writer->slices.count;
        vector_push(&writer->open, slice);
        vector_push(&writer->slices,
                    (struct track_marker){time, time, MARKER_CALL, {writer->entered.items[--writer->entered.count]}});
    }
}

// Each sample lasts exactly its duration, so that slices add up to the report's totals. The jitter in samples' times
// is therefore ignored, and only a pause of at least one sample ends a run.
static void write_samples(struct chrome_writer *writer, const struct track *track, uint64_t interval)
{
    uint64_t time = 0;
    for_each (row, &track->rows) {
        if (row == track->rows.items || row->time >= time + MIN(row->duration, interval)) {
            move_to(writer, EMPTY_STACK, time);
            time = row->time;
        }
        move_to(writer, row->stack, time);
        time += row->duration;
    }
    move_to(writer, EMPTY_STACK, time);
    // Viewers add ts and dur as doubles, and with fractions some find that neighbours overlap.
    uint64_t step = interval >= SHORTEST_ROUNDED_INTERVAL ? MICROSECOND : 1;
    for_each (slice, &writer->slices) {
        slice->start = (slice->start + step / 2) / step * step;
        slice->end = (slice->end + step / 2) / step * step;
        if (slice->end - slice->start >= writer->options.min_duration)
            write_slice(writer, track->thread, slice);
    }
    writer->slices.count = 0;
}

static void write_track(struct chrome_writer *writer, const struct tracks *tracks, const struct track *track)
{
    write_name(writer, track->thread, "thread_name", track->thread->name);
    bool has_calls = false;
    for_each (marker, &track->markers) {
        has_calls |= marker->kind == MARKER_CALL;
        if (marker->kind == MARKER_CALL)
            write_slice(writer, track->thread, marker);
        else if (marker->kind == MARKER_PROBED_CALL)
            write_probed_call(writer, track->thread, marker);
        else if (marker->kind == MARKER_TRACEPOINT)
            write_tracepoint(writer, track->thread, marker);
    }
    // A traced thread may have only calls that were too short to keep, and then nothing stands in for them.
    const struct profile *profile = writer->profile;
    bool is_traced = (profile->timeline.spans.count && !profile->probes.functions.count) ||
                     (profile->trace.is_exact && writer->options.min_duration);
    if (!has_calls && (track->has_times || !is_traced))
        write_samples(writer, track, tracks->interval);
}

void write_chrome(FILE *stream, const struct profile *profile, struct write_options options)
{
    struct chrome_writer writer = {.json.stream = stream, .profile = profile, .options = options};
    struct json *json = &writer.json;
    CLEANUP(tracks_free) struct tracks tracks = {0};
    tracks_build(&tracks, profile, TRACK_PER_TID);
    json_open(json, '{');
    json_open(json_key(json, "traceEvents"), '[');
    for_each (track, &tracks.list) {
        if (track == tracks.list.items || track[-1].thread->pid != track->thread->pid)
            write_name(&writer, track->thread, "process_name", track->thread->process_name);
        write_track(&writer, &tracks, track);
    }
    json_close(json, ']');
    json_raw(json, "\"displayTimeUnit\":\"ns\"");
    json_close(json, '}');
    json_flush(json);
    vector_free(&writer.text);
    vector_free(&writer.slices);
    vector_free(&writer.open);
    vector_free(&writer.entered);
}
