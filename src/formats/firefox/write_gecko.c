// Writes the Gecko format, in which each thread has its own tables, as rows.
#include "formats/firefox/write.h"

#include "formats/firefox/write_common.h"

// The profiler reads a file as one string, which may have 512 MiB, and a row takes some 25 bytes.
enum { MAX_ROWS = 20 * 1000 * 1000 };

struct gecko_writer {
    struct firefox_writer common;
    struct numbering frames;
    text_buffer text;
};

bool gecko_can_hold(const struct profile *profile, struct error *error)
{
    uint64_t count = 0;
    for_each (sample, &profile->samples)
        count += MIN(sample->amount.count, MAX_ROWS + 1);
    return count <= MAX_ROWS ||
           fail_as(error, ERROR_INVALID_OPTION,
                   "the Gecko format needs a row for each sample, and there are more than %s. Use " CLI_ONLY(
                       "--to ") "firefox%s",
                   with_commas(MAX_ROWS).text,
                   profile->trace.is_exact ? ", or sample the trace with " OPTION("itrace") " i100usg" : "");
}

static void open_table(struct json *json, const char *name, const char *schema)
{
    json_open(json_key(json, name), '{');
    json_raw(json_key(json, "schema"), schema);
    json_open(json_key(json, "data"), '[');
}

static void close_table(struct json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static void write_samples(struct firefox_writer *common, const struct track *track)
{
    struct json *json = &common->json;
    open_table(json, "samples",
               common->knows_cpu_use ? "{\"stack\":0,\"time\":1,\"eventDelay\":2,\"threadCPUDelta\":3}"
                                     : "{\"stack\":0,\"time\":1,\"eventDelay\":2}");
    for_each (row, &track->rows) {
        for (uint64_t i = 0; i < row->amount.count; i++) {
            json_open(json, '[');
            json_index(json, firefox_stack(common, row->stack));
            firefox_time(json, row->time + row->duration / row->amount.count * i);
            json_number(json, 0);
            if (common->knows_cpu_use)
                json_number(json, firefox_cpu_use(common, row));
            json_close(json, ']');
        }
    }
    close_table(json);
}

// A marker's stack is a thread of one sample.
static void write_marker_stack(struct firefox_writer *common, const struct track_marker *marker)
{
    struct json *json = &common->json;
    json_open(json_key(json, "stack"), '{');
    open_table(json, "samples", "{\"stack\":0,\"time\":1}");
    json_open(json, '[');
    json_number(json, firefox_stack(common, marker->stack));
    firefox_time(json, marker->start);
    json_close(json, ']');
    close_table(json);
    json_close(json, '}');
}

static void write_markers(struct firefox_writer *common, const struct track *track)
{
    struct json *json = &common->json;
    open_table(json, "markers", "{\"name\":0,\"startTime\":1,\"endTime\":2,\"phase\":3,\"category\":4,\"data\":5}");
    for_each (marker, &track->markers) {
        json_open(json, '[');
        json_number(json, firefox_marker_name(common, marker));
        firefox_time(json, marker->start);
        firefox_time(json, firefox_phase(marker) ? marker->end : STILL_ALIVE);
        json_number(json, firefox_phase(marker));
        json_number(json, firefox_marker_category(common, marker));
        firefox_open_marker(common, marker);
        if (marker->kind == MARKER_OFF_CPU && marker->stack != EMPTY_STACK)
            write_marker_stack(common, marker);
        json_close(json, '}');
        json_close(json, ']');
    }
    close_table(json);
}

static void write_stacks(struct gecko_writer *writer)
{
    struct json *json = &writer->common.json;
    open_table(json, "stackTable", "{\"prefix\":0,\"frame\":1}");
    for_each (stack, &writer->common.stacks.items) {
        struct stack_node node = stack_at(&writer->common.profile->stacks, *stack);
        json_open(json, '[');
        json_index(json, writer->common.stacks.numbers[node.caller]);
        json_number(json, number_of(&writer->frames, node.frame));
        json_close(json, ']');
    }
    close_table(json);
}

// "name (in module)", even without a module: the profiler would take other names for addresses or for JavaScript.
static uint32_t location_of(struct gecko_writer *writer, const struct frame *frame)
{
    const struct profile *profile = writer->common.profile;
    const struct function *function = &writer->common.functions[frame->name];
    text_cut(&writer->text, 0);
    text_add(&writer->text, profile_text(profile, frame->name));
    text_add(&writer->text, " (in ");
    const char *module = function->in_several_modules ? "[several]"
                         : function->module == NONE   ? ""
                                                    : profile_text(profile, profile->modules.items[frame->module].name);
    for (; *module; module++)
        text_append(&writer->text, *module == '(' ? "[" : *module == ')' ? "]" : module, 1);
    text_add(&writer->text, ")");
    return intern_string(&writer->common.strings, writer->text.items);
}

static void write_frames(struct gecko_writer *writer)
{
    struct json *json = &writer->common.json;
    open_table(json, "frameTable",
               "{\"location\":0,\"relevantForJS\":1,\"innerWindowID\":2,\"implementation\":3,\"line\":4,\"column\":5,"
               "\"category\":6,\"subcategory\":7}");
    for_each (number, &writer->frames.items) {
        const struct frame *frame = &writer->common.profile->frames.items[*number];
        json_open(json, '[');
        json_number(json, location_of(writer, frame));
        json_raw(json, "false,0,null");
        json_index(json, frame->line ? frame->line : NONE);
        json_raw(json, "null");
        json_number(json, firefox_category(frame));
        json_number(json, 0);
        json_close(json, ']');
    }
    close_table(json);
}

static void write_thread(struct gecko_writer *writer, const struct track *track)
{
    struct json *json = &writer->common.json;
    json_open(json, '{');
    firefox_write_identity(&writer->common, track);
    json_signed(json_key(json, "pid"), (int32_t)track->thread->pid);
    write_samples(&writer->common, track);
    write_markers(&writer->common, track);
    write_stacks(writer);
    write_frames(writer);
    json_key(json, "stringTable");
    firefox_write_strings(&writer->common);
    json_close(json, '}');
    numbering_reset(&writer->common.stacks);
    numbering_reset(&writer->frames);
}

void write_gecko(FILE *stream, const struct profile *profile, struct write_options options)
{
    (void)options;
    struct gecko_writer writer = {0};
    struct json *json = &writer.common.json;
    firefox_writer_init(&writer.common, stream, profile);
    numbering_init(&writer.frames, profile->frames.count);
    json_open(json, '{');
    json_open(json_key(json, "meta"), '{');
    firefox_write_meta(&writer.common, "data");
    json_raw(json, "\"presymbolicated\":true,\"shutdownTime\":null,\"debug\":0,\"gcpoison\":0,\"asyncstack\":0");
    firefox_open_own_meta(&writer.common);
    json_close(json, '}');
    json_close(json, '}');
    json_raw(json, "\"libs\":[],\"pausedRanges\":[],\"processes\":[]");
    json_open(json_key(json, "threads"), '[');
    for_each (track, &writer.common.tracks.list)
        write_thread(&writer, track);
    json_close(json, ']');
    json_close(json, '}');
    firefox_writer_finish(&writer.common);
    numbering_free(&writer.frames);
    vector_free(&writer.text);
}
