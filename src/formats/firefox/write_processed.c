// Writes the Processed format, in which the threads share their tables, as columns.
#include "formats/firefox/write.h"

#include "analysis/quality.h"
#include "formats/firefox/native_address.h"
#include "formats/firefox/write_common.h"
#include "object/breakpad_id.h"

// The profiler upgrades old versions, and refuses those above its own.
enum { PROCESSED_VERSION = 60, LIBRARY_RESOURCE = 1 };

// The profiler's frames know how deeply they are inlined, and into which symbol.
struct placed_frame {
    uint32_t frame, depth;
    uint32_t outermost; // the frame that is not inlined
};

struct symbol_key {
    uint32_t module, name;
    uint32_t start, size;
};

enum weighing {
    WEIGH_ONCE,   // each row is one sample, and all weigh the same
    WEIGH_COUNTS, // all samples weigh the same
    WEIGH_WEIGHTS,
};

struct processed_writer {
    struct firefox_writer common;
    enum weighing weighing;
    uint64_t sample_weight; // unless they differ
    TABLE(struct placed_frame) frames;
    TABLE(struct symbol_key) symbols;
    struct numbering functions, files, modules;
};

// Writes a column of a table, whose rows are the vector's items.
#define COLUMN(json, name, item, vector, ...)                                                                          \
    do {                                                                                                               \
        json_open(json_key(json, name), '[');                                                                          \
        for_each (item, vector)                                                                                        \
            __VA_ARGS__;                                                                                               \
        json_close(json, ']');                                                                                         \
    } while (0)

static void open_table(struct json *json, const char *name, size_t length)
{
    json_open(json_key(json, name), '{');
    json_number(json_key(json, "length"), length);
}

static void constant_column(struct json *json, const char *name, size_t length, const char *value)
{
    json_open(json_key(json, name), '[');
    for (size_t i = 0; i < length; i++)
        json_raw(json, value);
    json_close(json, ']');
}

static void choose_weighing(struct processed_writer *writer)
{
    for_each (track, &writer->common.tracks.list) {
        for_each (row, &track->rows) {
            if (!writer->sample_weight && row->amount.count)
                writer->sample_weight = row->amount.weight / row->amount.count;
            if (!row->amount.weight || row->amount.weight != row->amount.count * writer->sample_weight)
                writer->weighing = WEIGH_WEIGHTS;
            else if (row->amount.count != 1)
                writer->weighing = MAX(writer->weighing, WEIGH_COUNTS);
        }
    }
}

static void write_meta(struct processed_writer *writer)
{
    struct json *json = &writer->common.json;
    const struct profile *profile = writer->common.profile;
    json_open(json_key(json, "meta"), '{');
    json_number(json_key(json, "preprocessedProfileVersion"), PROCESSED_VERSION);
    firefox_write_meta(&writer->common, "fields");
    json_raw(json, "\"symbolicated\":true,\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
                   "\"sourceCodeIsNotOnSearchfox\":true,\"importedFrom\":\"perflame\"");
    json_open(json_key(json, "initialSelectedThreads"), '[');
    json_number(json, heaviest_track(&writer->common.tracks));
    json_close(json, ']');
    struct quality quality = profile_quality(profile);
    AUTO_FREE text_buffer summary = {0};
    add_profile_summary(&summary, profile, &quality);
    json_open(json_key(json, "extra"), '[');
    json_open(json, '{');
    json_raw(json, "\"label\":\"perflame\"");
    json_open(json_key(json, "entries"), '[');
    json_open(json, '{');
    json_raw(json, "\"label\":\"Recording\",\"format\":\"string\"");
    json_string(json_key(json, "value"), summary.items);
    for (const char *bracket = "}]}]"; *bracket; bracket++)
        json_close(json, *bracket);
    firefox_open_own_meta(&writer->common);
    json_string(json_key(json, "unit"), profile_text(profile, profile->unit.name));
    if (writer->weighing != WEIGH_WEIGHTS)
        json_number(json_key(json, "sampleWeight"), writer->sample_weight);
    json_close(json, '}');
    json_close(json, '}');
}

static void write_weights(struct processed_writer *writer, const struct track *track)
{
    struct json *json = &writer->common.json;
    const struct profile *profile = writer->common.profile;
    bool as_they_are = writer->weighing == WEIGH_WEIGHTS,
         as_times = as_they_are && profile->unit.kind == UNIT_NANOSECONDS;
    bool as_bytes = as_they_are && profile->unit.kind == UNIT_BYTES;
    json_string(json_key(json, "weightType"), as_times ? "tracing-ms" : as_bytes ? "bytes" : "samples");
    if (writer->weighing == WEIGH_ONCE)
        json_raw(json_key(json, "weight"), "null");
    else
        COLUMN(json, "weight", row, &track->rows,
               json_decimal(json, as_they_are ? row->amount.weight : row->amount.count,
                            as_times ? MILLISECOND_PLACES : 0));
    if (as_they_are && !writer->common.tracks.has_times)
        COLUMN(json, "perflameCount", row, &track->rows, json_number(json, row->amount.count));
}

static void write_samples(struct processed_writer *writer, const struct track *track)
{
    struct json *json = &writer->common.json;
    open_table(json, "samples", track->rows.count);
    COLUMN(json, "stack", row, &track->rows, json_index(json, firefox_stack(&writer->common, row->stack)));
    COLUMN(json, "time", row, &track->rows, firefox_time(json, row->time));
    write_weights(writer, track);
    if (writer->common.knows_cpu_use)
        COLUMN(json, "threadCPUDelta", row, &track->rows, json_number(json, firefox_cpu_use(&writer->common, row)));
    json_close(json, '}');
}

static void write_marker_data(struct firefox_writer *common, const struct track_marker *marker)
{
    struct json *json = &common->json;
    firefox_open_marker(common, marker);
    if (marker->kind == MARKER_OFF_CPU && marker->stack != EMPTY_STACK) {
        json_open(json_key(json, "cause"), '{');
        json_number(json_key(json, "stack"), firefox_stack(common, marker->stack));
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void write_markers(struct firefox_writer *common, const struct track *track)
{
    struct json *json = &common->json;
    open_table(json, "markers", track->markers.count);
    COLUMN(json, "name", marker, &track->markers, json_number(json, firefox_marker_name(common, marker)));
    COLUMN(json, "startTime", marker, &track->markers, firefox_time(json, marker->start));
    COLUMN(json, "endTime", marker, &track->markers,
           firefox_time(json, firefox_phase(marker) ? marker->end : STILL_ALIVE));
    COLUMN(json, "phase", marker, &track->markers, json_number(json, firefox_phase(marker)));
    COLUMN(json, "category", marker, &track->markers, json_number(json, firefox_marker_category(common, marker)));
    COLUMN(json, "data", marker, &track->markers, write_marker_data(common, marker));
    json_close(json, '}');
}

// Writes the tracks of the process that starts at `first`, and returns the next one's first.
static const struct track *write_process(struct processed_writer *writer, const struct track *first)
{
    struct json *json = &writer->common.json;
    const struct track *end = first, *leader = NULL;
    uint64_t birth = STILL_ALIVE, death = 0;
    for (; end <= vector_last(&writer->common.tracks.list) && end->thread->pid == first->thread->pid; end++) {
        // Of several main threads in a process, the profiler would show one.
        if (end->thread->tid == end->thread->pid && (!leader || end->amount.weight > leader->amount.weight))
            leader = end;
        birth = MIN(birth, end->birth);
        death = MAX(death, end->death);
    }
    struct short_text pid;
    snprintf(pid.text, sizeof pid.text, "%d", (int)first->thread->pid);
    for (const struct track *track = first; track < end; track++) {
        json_open(json, '{');
        firefox_write_identity(&writer->common, track);
        json_string(json_key(json, "pid"), pid.text);
        json_bool(json_key(json, "isMainThread"), track == leader);
        firefox_time(json_key(json, "processStartupTime"), birth);
        firefox_time(json_key(json, "processShutdownTime"), death);
        json_raw(json, "\"pausedRanges\":[]");
        write_samples(writer, track);
        write_markers(&writer->common, track);
        json_close(json, '}');
    }
    return end;
}

static void write_stacks(struct processed_writer *writer)
{
    struct json *json = &writer->common.json;
    const struct profile *profile = writer->common.profile;
    const struct numbering *stacks = &writer->common.stacks;
    open_table(json, "stackTable", stacks->items.count);
    // By frame, where it is not inlined; and by the stack's number.
    AUTO_FREE uint32_t *plain = allocate_nones(profile->frames.count),
                       *placed = allocate(stacks->items.count, sizeof *placed);
    json_open(json_key(json, "prefix"), '[');
    for (size_t i = 0; i < stacks->items.count; i++) {
        struct stack_node node = stack_at(&profile->stacks, stacks->items.items[i]);
        uint32_t prefix = stacks->numbers[node.caller];
        json_index(json, prefix);
        if ((placed[i] = plain[node.frame]) != NONE)
            continue;
        const struct frame *frame = &profile->frames.items[node.frame];
        struct placed_frame key = {node.frame, 0, node.frame};
        if (frame->inlined && prefix != NONE && profile_top_frame(profile, node.caller)->module == frame->module) {
            struct placed_frame outer = writer->frames.items[placed[prefix]];
            key = (struct placed_frame){node.frame, outer.depth + 1, outer.outermost};
        }
        placed[i] = table_intern(&writer->frames, &key);
        plain[node.frame] = frame->inlined ? NONE : placed[i];
    }
    json_close(json, ']');
    json_open(json_key(json, "frame"), '[');
    for (size_t i = 0; i < stacks->items.count; i++)
        json_number(json, placed[i]);
    json_close(json, ']');
    json_close(json, '}');
}

// A symbol says where a frame's code is, what it was inlined into, and which library it is in if its function does not.
static uint32_t symbol_of(struct processed_writer *writer, const struct placed_frame *placed,
                          struct native_address address)
{
    const struct frame *frames = writer->common.profile->frames.items;
    struct symbol_key key = {frames[placed->frame].module, frames[placed->outermost].name, address.start, address.size};
    bool needed = address.size || placed->depth || writer->common.functions[key.name].in_several_modules;
    return needed && key.module != NONE ? table_intern(&writer->symbols, &key) : NONE;
}

// A function has one file, so a line in another cannot be told.
static uint32_t line_of(const struct processed_writer *writer, const struct frame *frame)
{
    return frame->line && frame->file == writer->common.functions[frame->name].file ? frame->line : NONE;
}

static void write_frames(struct processed_writer *writer)
{
    struct json *json = &writer->common.json;
    const struct frame *frames = writer->common.profile->frames.items;
    size_t count = writer->frames.count;
    AUTO_FREE struct native_address *addresses = allocate(count, sizeof *addresses);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &frames[writer->frames.items[i].frame];
        addresses[i] = native_address_of(writer->common.profile, frame);
        // The profiler asks for a file on behalf of its first function, which must therefore have a library.
        if (!writer->common.functions[frame->name].in_several_modules)
            number_of(&writer->functions, frame->name);
    }
    open_table(json, "frameTable", count);
    COLUMN(json, "func", placed, &writer->frames,
           json_number(json, number_of(&writer->functions, frames[placed->frame].name)));
    COLUMN(json, "category", placed, &writer->frames, json_number(json, firefox_category(&frames[placed->frame])));
    COLUMN(json, "line", placed, &writer->frames, json_index(json, line_of(writer, &frames[placed->frame])));
    COLUMN(json, "inlineDepth", placed, &writer->frames, json_number(json, MIN(placed->depth, UINT8_MAX)));
    COLUMN(json, "nativeSymbol", placed, &writer->frames,
           json_index(json, symbol_of(writer, placed, addresses[placed - writer->frames.items])));
    json_open(json_key(json, "address"), '[');
    for (size_t i = 0; i < count; i++)
        json_signed(json, addresses[i].offset == NONE ? INT64_C(-1) : addresses[i].offset);
    json_close(json, ']');
    constant_column(json, "subcategory", count, "0");
    constant_column(json, "innerWindowID", count, "0");
    constant_column(json, "column", count, "null");
    json_close(json, '}');
}

static void write_functions(struct processed_writer *writer)
{
    struct firefox_writer *common = &writer->common;
    struct json *json = &common->json;
    const struct function *functions = common->functions;
    const index_vector *names = &writer->functions.items;
    open_table(json, "funcTable", names->count);
    COLUMN(json, "name", name, names, json_number(json, firefox_string(common, *name)));
    COLUMN(json, "resource", name, names,
           json_signed(json, functions[*name].module == NONE ? INT64_C(-1)
                                                             : number_of(&writer->modules, functions[*name].module)));
    COLUMN(json, "source", name, names,
           json_index(json, functions[*name].file ? number_of(&writer->files, functions[*name].file) : NONE));
    constant_column(json, "isJS", names->count, "false");
    constant_column(json, "relevantForJS", names->count, "false");
    constant_column(json, "lineNumber", names->count, "null");
    constant_column(json, "columnNumber", names->count, "null");
    json_close(json, '}');
}

// The symbols, sources and resources that the tables before have referred to.
static void write_origins(struct processed_writer *writer)
{
    struct firefox_writer *common = &writer->common;
    struct json *json = &common->json;
    open_table(json, "nativeSymbols", writer->symbols.count);
    COLUMN(json, "name", symbol, &writer->symbols, json_number(json, firefox_string(common, symbol->name)));
    COLUMN(json, "libIndex", symbol, &writer->symbols, json_number(json, number_of(&writer->modules, symbol->module)));
    COLUMN(json, "address", symbol, &writer->symbols, json_number(json, symbol->start));
    COLUMN(json, "functionSize", symbol, &writer->symbols, json_index(json, symbol->size ? symbol->size : NONE));
    json_close(json, '}');

    open_table(json, "sources", writer->files.items.count);
    COLUMN(json, "filename", file, &writer->files.items, json_number(json, firefox_string(common, *file)));
    constant_column(json, "uuid", writer->files.items.count, "null");
    json_close(json, '}');

    const index_vector *modules = &writer->modules.items;
    open_table(json, "resourceTable", modules->count);
    COLUMN(json, "name", module, modules,
           json_number(json, firefox_string(common, common->profile->modules.items[*module].name)));
    COLUMN(json, "lib", module, modules, json_number(json, number_of(&writer->modules, *module)));
    COLUMN(json, "type", module, modules, json_number(json, LIBRARY_RESOURCE));
    constant_column(json, "host", modules->count, "null");
    json_close(json, '}');
}

static void write_library(struct json *json, const struct profile *profile, const struct module *module)
{
    const char *build_id = profile_text(profile, module->key.build_id);
    struct build_id id = parse_build_id(build_id);
    json_open(json, '{');
    json_string(json_key(json, "name"), profile_text(profile, module->name));
    json_string(json_key(json, "debugName"), profile_text(profile, module->name));
    json_string(json_key(json, "path"), profile_text(profile, module->key.path));
    json_string(json_key(json, "debugPath"), profile_text(profile, module->key.path));
    json_string(json_key(json, "breakpadId"), breakpad_id_of(&id).text);
    (*build_id ? json_string : json_raw)(json_key(json, "codeId"), *build_id ? build_id : "null");
    json_raw(json, "\"arch\":\"\"");
    json_close(json, '}');
}

void write_firefox(FILE *stream, const struct profile *profile, struct write_options options)
{
    (void)options;
    struct processed_writer writer = {0};
    struct json *json = &writer.common.json;
    firefox_writer_init(&writer.common, stream, profile);
    numbering_init(&writer.functions, string_count(&profile->strings));
    numbering_init(&writer.files, string_count(&profile->strings));
    numbering_init(&writer.modules, profile->modules.count);
    choose_weighing(&writer);
    json_open(json, '{');
    write_meta(&writer);
    json_open(json_key(json, "threads"), '[');
    const struct tracks *tracks = &writer.common.tracks;
    for (const struct track *track = tracks->list.items; track < tracks->list.items + tracks->list.count;)
        track = write_process(&writer, track);
    json_close(json, ']');
    json_open(json_key(json, "shared"), '{');
    write_stacks(&writer);
    write_frames(&writer);
    write_functions(&writer);
    write_origins(&writer);
    json_key(json, "stringArray");
    firefox_write_strings(&writer.common);
    json_close(json, '}');
    COLUMN(json, "libs", module, &writer.modules.items, write_library(json, profile, &profile->modules.items[*module]));
    json_close(json, '}');
    firefox_writer_finish(&writer.common);
    table_free(&writer.frames);
    table_free(&writer.symbols);
    numbering_free(&writer.functions);
    numbering_free(&writer.files);
    numbering_free(&writer.modules);
}
