#include "formats/speedscope/write.h"

#include "analysis/functions.h"
#include "analysis/tracks.h"
#include "base/json_writer.h"

struct speedscope_writer {
    struct json json;
    const struct profile *profile;
    bool lines;
    struct string_table labels;
    index_vector frames;    // by label, from 1 on: the first frame that had it
    uint32_t *frame_labels; // 0 until it is used
    index_vector stack;
    text_buffer text;
};

static uint32_t number_frame(struct speedscope_writer *writer, uint32_t frame)
{
    if (!writer->frame_labels[frame]) {
        text_cut(&writer->text, 0);
        add_frame_label(&writer->text, writer->profile, &writer->profile->frames.items[frame], writer->lines);
        // With its terminator, so that not even an empty one is number 0.
        writer->frame_labels[frame] = intern_bytes(&writer->labels, writer->text.items, writer->text.count + 1);
        if (writer->frames.count < writer->frame_labels[frame])
            vector_push(&writer->frames, frame);
    }
    return writer->frame_labels[frame] - 1;
}

// Samples in a row that have one stack are written as one.
static bool ends_run(const struct track *track, const struct track_row *row)
{
    return row == vector_last(&track->rows) || row[1].stack != row->stack;
}

static void write_track(struct speedscope_writer *writer, const struct track *track)
{
    struct json *json = &writer->json;
    struct unit unit = writer->profile->unit;
    unsigned decimals = writer->profile->unit.decimals;
    json_open(json, '{');
    json_raw(json, "\"type\":\"sampled\",\"startValue\":0");
    json_decimal(json_key(json, "endValue"), track->amount.weight, decimals);
    json_string(json_key(json, "name"), *track->label ? track->label : "all");
    json_string(json_key(json, "unit"), unit.kind == UNIT_NANOSECONDS || unit.kind == UNIT_BYTES
                                            ? profile_text(writer->profile, unit.name)
                                            : "none");
    json_open(json_key(json, "samples"), '[');
    for_each (row, &track->rows) {
        if (!ends_run(track, row))
            continue;
        stack_frames(&writer->profile->stacks, row->stack, &writer->stack);
        json_open(json, '[');
        for (size_t i = writer->stack.count; i-- > 0;)
            json_number(json, number_frame(writer, writer->stack.items[i]));
        json_close(json, ']');
    }
    json_close(json, ']');
    json_open(json_key(json, "weights"), '[');
    uint64_t weight = 0;
    for_each (row, &track->rows) {
        weight += row->amount.weight;
        if (ends_run(track, row)) {
            json_decimal(json, weight, decimals);
            weight = 0;
        }
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_frames(struct speedscope_writer *writer)
{
    struct json *json = &writer->json;
    AUTO_FREE struct function *functions = list_functions(writer->profile);
    json_open(json_key(json, "frames"), '[');
    for (uint32_t i = 0; i < writer->frames.count; i++) {
        uint32_t file = functions[writer->profile->frames.items[writer->frames.items[i]].name].file;
        json_open(json, '{');
        json_string(json_key(json, "name"), string_at(&writer->labels, i + 1));
        if (file && !writer->lines)
            json_string(json_key(json, "file"), profile_text(writer->profile, file));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void write_speedscope(FILE *stream, const struct profile *profile, struct write_options options)
{
    struct speedscope_writer writer = {.json.stream = stream,
                                       .profile = profile,
                                       .lines = options.labels.lines,
                                       .frame_labels = allocate(profile->frames.count, sizeof(uint32_t))};
    struct json *json = &writer.json;
    CLEANUP(tracks_free) struct tracks tracks = {0};
    tracks_build(&tracks, profile, options.labels.grouping);
    json_open(json, '{');
    json_raw(json, "\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"perflame\"");
    if (profile->command)
        json_string(json_key(json, "name"), profile_text(profile, profile->command));
    size_t heaviest = heaviest_track(&tracks), active = 0;
    json_open(json_key(json, "profiles"), '[');
    for (size_t i = 0; i < tracks.list.count; i++) {
        if (tracks.list.items[i].rows.count) {
            write_track(&writer, &tracks.list.items[i]);
            active += i < heaviest;
        }
    }
    json_close(json, ']');
    json_number(json_key(json, "activeProfileIndex"), active);
    json_open(json_key(json, "shared"), '{');
    write_frames(&writer);
    json_close(json, '}');
    json_close(json, '}');
    json_flush(json);
    string_table_free(&writer.labels);
    vector_free(&writer.frames);
    vector_free(&writer.stack);
    vector_free(&writer.text);
    free(writer.frame_labels);
}
