// Writes the code of the hottest functions. The page weighs it anew for each choice of threads, times and event. So a
// row has no weight, but the numbers of the instructions whose weights it sums.
#include "render/text/annotation_rows.h"
#include "render/viewer/data.h"

struct code_writer {
    struct json *json;
    const struct annotation *annotation;
    const struct folds *folds;
    bool *is_sampled; // by instruction
};

static void write_frames(struct code_writer *writer, const struct viewer_data *data)
{
    const struct annotation *annotation = writer->annotation;
    AUTO_FREE uint32_t *instructions = allocate_nones(data->frames.items.count);
    for_each (frame, &annotation->function->frames) {
        uint64_t address = data->profile->frames.items[*frame].address - annotation->listing.slide;
        if (data->frames.numbers[*frame] != NONE)
            instructions[data->frames.numbers[*frame]] = listing_find(&annotation->listing, address);
    }
    json_open(json_key(writer->json, "frames"), '[');
    for (size_t frame = 0; frame < data->frames.items.count; frame++) {
        if (instructions[frame] == NONE)
            continue;
        writer->is_sampled[instructions[frame]] = true;
        json_open(writer->json, '[');
        json_number(writer->json, frame);
        json_number(writer->json, instructions[frame]);
        json_close(writer->json, ']');
    }
    json_close(writer->json, ']');
}

static void write_member(struct code_writer *writer, uint32_t instruction)
{
    if (writer->is_sampled[instruction])
        json_number(writer->json, instruction);
}

static void write_call_members(struct code_writer *writer, const char *key, uint32_t wanted, bool with_callees)
{
    const struct annotation *annotation = writer->annotation;
    json_open(json_key(writer->json, key), '[');
    for (uint32_t i = 0; i < annotation->listing.instructions.count; i++) {
        uint32_t call = writer->folds->by_chain.items[annotation->listing.instructions.items[i].chain];
        while (with_callees && call != NONE && call != wanted)
            call = writer->folds->calls.items[call].key.caller;
        if (call == wanted)
            write_member(writer, i);
    }
    json_close(writer->json, ']');
}

static void write_part(struct json *json, const char *key, const char *start, const char *end)
{
    AUTO_FREE char *part = format_string("%.*s", (int)(end - start), start);
    json_string(json_key(json, key), part);
}

static void write_row(struct code_writer *writer, const struct annotation_row *row)
{
    static const char *const kinds[] = {[ROW_CALL] = "call",
                                        [ROW_LOOP] = "loop",
                                        [ROW_SOURCE] = "source",
                                        [ROW_INSTRUCTIONS] = "instruction",
                                        [ROW_ELISION] = "elision"};
    struct json *json = writer->json;
    const char *gutter = row->text + row->gutter_start, *rest = row->text + row->gutter_end;
    json_open(json, '{');
    json_string(json_key(json, "kind"), kinds[row->kind]);
    write_part(json, "address", row->text, gutter);
    write_part(json, "gutter", gutter, rest);
    json_string(json_key(json, "text"), rest);
    json_index(json_key(json, "call"), row->call);
    if (row->kind == ROW_CALL) {
        write_call_members(writer, "members", row->call, true);
        write_call_members(writer, "own", row->call, false);
    } else {
        json_open(json_key(json, "members"), '[');
        for (uint32_t i = 0; i < row->count; i++)
            write_member(writer, row->instruction + i);
        if (row->loop)
            for_each (instruction, &row->loop->body)
                write_member(writer, *instruction);
        json_close(json, ']');
    }
    json_close(json, '}');
}

static void write_function(struct json *json, const struct viewer_data *data, const struct annotation *annotation,
                           const struct sources *sources)
{
    const struct profile *profile = data->profile;
    CLEANUP(folds_free) struct folds folds = folds_of(annotation, profile);
    AUTO_FREE bool *is_sampled = allocate(annotation->listing.instructions.count, sizeof *is_sampled);
    struct code_writer writer = {json, annotation, &folds, is_sampled};
    struct annotation_layout layout = {profile, annotation, &folds, sources, .omits_loop_shares = true};
    CLEANUP(annotation_rows_free) struct annotation_rows rows = annotation_lay_out(&layout);
    json_open(json, '{');
    json_string(json_key(json, "name"), profile_text(profile, annotation->function->key.name));
    json_number(json_key(json, "count"), annotation->listing.instructions.count);
    write_frames(&writer, data);
    json_open(json_key(json, "callers"), '[');
    for_each (call, &folds.calls)
        json_index(json, call->key.caller);
    json_close(json, ']');
    json_open(json_key(json, "rows"), '[');
    for_each (row, &rows.list)
        if (row->kind != ROW_HEADING)
            write_row(&writer, row);
    json_close(json, ']');
    json_close(json, '}');
}

void viewer_write_code(struct json *json, const struct viewer_data *data, const struct viewer_code *code)
{
    json_open(json, '{');
    json_string(json_key(json, "impreciseEvent"), imprecise_event(data->profile));
    json_open(json_key(json, "functions"), '[');
    for_each (annotation, &code->annotations)
        write_function(json, data, annotation, &code->sources);
    json_close(json, ']');
    json_close(json, '}');
}
