#include "formats/pprof/write.h"

#include "analysis/heap_totals.h"
#include "analysis/numbering.h"
#include "analysis/quality.h"
#include "analysis/tracks.h"
#include "base/byte_buffer.h"
#include "formats/pprof/fields.h"

// One address: a frame, and the location of those that it is inlined into, or NONE.
struct pprof_location {
    struct pprof_location_key {
        uint32_t outer, frame;
    } key;
    bool used;
};

// A stack's top location, and the number of the stack below that, or NONE.
struct step {
    uint32_t location, below;
};

struct function_key {
    uint32_t name, file, start_line;
};

struct pprof_writer {
    FILE *stream;
    const struct profile *profile;
    struct string_table strings;
    struct numbering stacks, modules;
    VECTOR(struct step) steps; // by the stack's number
    TABLE(struct pprof_location) locations;
    TABLE(struct function_key) functions;
    bool has_weights; // beside counts
    byte_buffer message, part, head;
    text_buffer text;
};

static inline void put_varint(byte_buffer *buffer, uint64_t number)
{
    vector_reserve(buffer, 10);
    uint8_t *next = buffer->items + buffer->count;
    for (; number >= 0x80; number >>= 7)
        *next++ = (uint8_t)(number | 0x80);
    *next++ = (uint8_t)number;
    buffer->count = (size_t)(next - buffer->items);
}

static void put_number(byte_buffer *buffer, unsigned field, uint64_t number)
{
    if (number) {
        put_varint(buffer, field << 3 | WIRE_NUMBER);
        put_varint(buffer, number);
    }
}

// Appends `part` as a length-delimited field, and empties it.
static void put_part(byte_buffer *buffer, unsigned field, byte_buffer *part)
{
    put_varint(buffer, field << 3 | WIRE_BYTES);
    put_varint(buffer, part->count);
    put_bytes(buffer, part->items, part->count);
    part->count = 0;
}

static void put_text(struct pprof_writer *writer, byte_buffer *buffer, unsigned field, const char *string)
{
    text_cut(&writer->text, 0);
    text_add_printable(&writer->text, string);
    put_number(buffer, field, intern_string(&writer->strings, writer->text.items));
}

static void write_message(struct pprof_writer *writer, unsigned field)
{
    put_part(&writer->head, field, &writer->message);
    fwrite_unlocked(writer->head.items, 1, writer->head.count, writer->stream);
    writer->head.count = 0;
}

static void write_value_type(struct pprof_writer *writer, unsigned field, const char *type, const char *unit)
{
    put_text(writer, &writer->message, VALUE_TYPE, type);
    put_text(writer, &writer->message, VALUE_UNIT, unit);
    write_message(writer, field);
}

// Uses the names that Go's own profiles have, which other tools look for.
static void write_weight_type(struct pprof_writer *writer, unsigned field)
{
    const struct profile *profile = writer->profile;
    const char *unit = profile_text(profile, profile->unit.name), *name = unit;
    unsigned kinds = 0;
    for_each (event, &profile->events) {
        kinds |= event->shown ? 1U << event->kind : 0;
        name = event->shown ? profile_text(profile, event->key.name) : name;
    }
    name = kinds == 1 << EVENT_ON_CPU ? "cpu" : kinds == (1 << EVENT_ON_CPU | 1 << EVENT_OFF_CPU) ? "wall" : name;
    bool is_measure = profile->unit.kind == UNIT_NANOSECONDS || equal_strings(unit, "bytes");
    write_value_type(writer, field, is_measure ? name : unit, is_measure ? unit : "count");
}

static void write_heap_types(struct pprof_writer *writer, enum heap_total shown)
{
    static const char *const names[] = {[TOTAL_ALLOCATIONS] = "alloc_objects",
                                        [TOTAL_ALLOCATED] = "alloc_space",
                                        [TOTAL_HELD_BLOCKS] = "inuse_objects",
                                        [TOTAL_HELD] = "inuse_space"};
    for (enum heap_total total = 0; total < HEAP_TOTAL_COUNT; total++)
        write_value_type(writer, PPROF_SAMPLE_TYPE, names[total],
                         total == TOTAL_ALLOCATED || total == TOTAL_HELD ? "bytes" : "count");
    write_value_type(writer, PPROF_PERIOD_TYPE, "space", "bytes");
    put_text(writer, &writer->head, PPROF_DEFAULT_SAMPLE_TYPE, names[shown]);
}

static void write_types(struct pprof_writer *writer, const struct tracks *tracks)
{
    const struct profile *profile = writer->profile;
    if (writer->has_weights)
        write_value_type(writer, PPROF_SAMPLE_TYPE, "samples", "count");
    write_weight_type(writer, PPROF_SAMPLE_TYPE);
    if (profile->unit.kind == UNIT_NANOSECONDS) {
        write_weight_type(writer, PPROF_PERIOD_TYPE);
        put_number(&writer->head, PPROF_PERIOD, tracks->interval);
    }
}

static void write_description(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    put_number(&writer->head, PPROF_TIME, profile->timeline.wall_start);
    put_number(&writer->head, PPROF_DURATION, profile->duration);
    struct quality quality = profile_quality(profile);
    AUTO_FREE text_buffer summary = {0};
    add_profile_summary(&summary, profile, &quality);
    put_text(writer, &writer->head, PPROF_COMMENT, summary.items);
}

static uint32_t find_step(struct pprof_writer *writer, uint32_t stack)
{
    const struct profile *profile = writer->profile;
    uint32_t number = number_stack(&writer->stacks, &profile->stacks, stack);
    while (writer->steps.count < writer->stacks.items.count) {
        struct stack_node node = stack_at(&profile->stacks, writer->stacks.items.items[writer->steps.count]);
        const struct frame *frame = &profile->frames.items[node.frame];
        struct step outer = {NONE, writer->stacks.numbers[node.caller]};
        // The function that it was inlined into may have been hidden.
        if (frame->inlined && node.caller != EMPTY_STACK &&
            profile_top_frame(profile, node.caller)->address == frame->address &&
            profile_top_frame(profile, node.caller)->module == frame->module)
            outer = writer->steps.items[outer.below];
        struct pprof_location_key key = {outer.location, node.frame};
        vector_push(&writer->steps, (struct step){table_intern(&writer->locations, &key), outer.below});
    }
    return number;
}

static void put_label(struct pprof_writer *writer, byte_buffer *labels, const char *key, uint32_t text, uint32_t number)
{
    if (!text && !number)
        return;
    put_text(writer, &writer->part, LABEL_KEY, key);
    put_text(writer, &writer->part, LABEL_TEXT, profile_text(writer->profile, text));
    put_number(&writer->part, LABEL_NUMBER, (uint64_t)(int32_t)number);
    put_part(labels, SAMPLE_LABEL, &writer->part);
}

static void put_labels(struct pprof_writer *writer, byte_buffer *labels, const struct thread *thread)
{
    put_label(writer, labels, "thread", thread->name, 0);
    put_label(writer, labels, "process", thread->process_name, 0);
    put_label(writer, labels, "tid", 0, thread->tid);
    put_label(writer, labels, "pid", 0, thread->pid);
}

static void write_sample(struct pprof_writer *writer, uint32_t stack, const uint64_t *values, size_t count,
                         const byte_buffer *labels)
{
    for (uint32_t step = find_step(writer, stack); step != NONE; step = writer->steps.items[step].below) {
        writer->locations.items[writer->steps.items[step].location].used = true;
        put_varint(&writer->part, writer->steps.items[step].location + 1);
    }
    put_part(&writer->message, SAMPLE_LOCATIONS, &writer->part);
    for (size_t i = 0; i < count; i++)
        put_varint(&writer->part, values[i]);
    put_part(&writer->message, SAMPLE_VALUES, &writer->part);
    put_bytes(&writer->message, labels->items, labels->count);
    write_message(writer, PPROF_SAMPLE);
}

static void write_samples(struct pprof_writer *writer, const struct track *track)
{
    AUTO_FREE byte_buffer labels = {0};
    put_labels(writer, &labels, track->thread);
    size_t count = writer->has_weights ? 2 : 1;
    for_each (row, &track->rows)
        write_sample(writer, row->stack, (uint64_t[]){row->amount.count, row->amount.weight} + 2 - count, count,
                     &labels);
}

static void write_heap_samples(struct pprof_writer *writer, const struct heap_totals *heap)
{
    AUTO_FREE byte_buffer labels = {0};
    for_each (row, &heap->rows) {
        labels.count = 0;
        put_labels(writer, &labels, &writer->profile->threads.items[row->key.thread]);
        write_sample(writer, row->key.stack, row->totals, HEAP_TOTAL_COUNT, &labels);
    }
}

static void write_location(struct pprof_writer *writer, uint32_t location)
{
    const struct frame *frames = writer->profile->frames.items;
    const struct frame *frame = &frames[writer->locations.items[location].key.frame];
    put_number(&writer->message, LOCATION_ID, location + 1);
    if (frame->module != NONE)
        put_number(&writer->message, LOCATION_MAPPING, number_of(&writer->modules, frame->module) + 1);
    // A kernel address would give away where the kernel was loaded.
    put_number(&writer->message, LOCATION_ADDRESS, frame->kind == FRAME_USER ? frame->address : 0);
    for (; location != NONE; location = writer->locations.items[location].key.outer) {
        frame = &frames[writer->locations.items[location].key.frame];
        struct function_key function = {frame->name, frame->file, frame->start_line};
        put_number(&writer->part, LINE_FUNCTION, table_intern(&writer->functions, &function) + 1);
        put_number(&writer->part, LINE_NUMBER, frame->line);
        put_part(&writer->message, LOCATION_LINE, &writer->part);
    }
    write_message(writer, PPROF_LOCATION);
}

// The first mapping is taken for the program: that of the heaviest thread, if it has frames.
static void put_program_first(struct pprof_writer *writer, const struct tracks *tracks)
{
    const struct profile *profile = writer->profile;
    const struct track *track = &tracks->list.items[heaviest_track(tracks)];
    const char *name = profile_text(profile, track->thread->process_name);
    for_each (location, &writer->locations) {
        uint32_t module = profile->frames.items[location->key.frame].module;
        if (module != NONE && starts_with(profile_text(profile, profile->modules.items[module].name), name))
            number_of(&writer->modules, module);
    }
}

// A mapping that spans all memory tells pprof that addresses are the file's own.
static void write_mapping(struct pprof_writer *writer, uint32_t number)
{
    const struct module *module = &writer->profile->modules.items[writer->modules.items.items[number]];
    put_number(&writer->message, MAPPING_ID, number + 1);
    put_number(&writer->message, MAPPING_END, UINT64_MAX);
    put_text(writer, &writer->message, MAPPING_FILE, profile_text(writer->profile, module->key.path));
    put_text(writer, &writer->message, MAPPING_BUILD_ID, profile_text(writer->profile, module->key.build_id));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
        put_number(&writer->message, field, field == MAPPING_HAS_FUNCTIONS || module->has_debug_info);
    write_message(writer, PPROF_MAPPING);
}

// Without a system name, pprof takes a name as demangled and leaves it whole.
static void write_function(struct pprof_writer *writer, uint32_t number)
{
    struct function_key function = writer->functions.items[number];
    put_number(&writer->message, FUNCTION_ID, number + 1);
    put_text(writer, &writer->message, FUNCTION_NAME, profile_text(writer->profile, function.name));
    put_text(writer, &writer->message, FUNCTION_FILE, profile_text(writer->profile, function.file));
    put_number(&writer->message, FUNCTION_START_LINE, function.start_line);
    write_message(writer, PPROF_FUNCTION);
}

void write_pprof(FILE *stream, const struct profile *profile, struct write_options options)
{
    (void)options;
    struct pprof_writer writer = {.stream = stream, .profile = profile};
    writer.has_weights = profile->unit.kind != UNIT_SAMPLES;
    numbering_init(&writer.stacks, profile->stacks.nodes.count);
    numbering_init(&writer.modules, profile->modules.count);
    CLEANUP(tracks_free) struct tracks tracks = {0};
    tracks_build(&tracks, profile, TRACK_PER_NAMED_THREAD);
    AUTO_FREE struct heap_totals heap;
    if (heap_totals_build(&heap, profile)) {
        write_heap_types(&writer, heap.shown);
        write_description(&writer);
        write_heap_samples(&writer, &heap);
    } else {
        write_types(&writer, &tracks);
        write_description(&writer);
        for_each (track, &tracks.list)
            write_samples(&writer, track);
    }
    if (tracks.list.count)
        put_program_first(&writer, &tracks);
    for (uint32_t i = 0; i < writer.locations.count; i++)
        if (writer.locations.items[i].used)
            write_location(&writer, i);
    for (uint32_t i = 0; i < writer.modules.items.count; i++)
        write_mapping(&writer, i);
    for (uint32_t i = 0; i < writer.functions.count; i++)
        write_function(&writer, i);
    for (uint32_t i = 0; i < string_count(&writer.strings); i++) {
        put_bytes(&writer.message, string_at(&writer.strings, i), string_length_at(&writer.strings, i));
        write_message(&writer, PPROF_STRING);
    }
    string_table_free(&writer.strings);
    numbering_free(&writer.stacks);
    numbering_free(&writer.modules);
    vector_free(&writer.steps);
    table_free(&writer.locations);
    table_free(&writer.functions);
    vector_free(&writer.message);
    vector_free(&writer.part);
    vector_free(&writer.head);
    vector_free(&writer.text);
}
