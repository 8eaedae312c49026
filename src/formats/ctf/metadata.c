// The trace's description, in CTF 1.8's language. encode.c writes the fields in the order in which they stand here.
#include "formats/ctf/events.h"

#include "formats/ctf/layout.h"

#include <inttypes.h>

static const char preamble[] =
    "/* CTF 1.8 */\n\n"
    "typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
    "typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
    "typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
    "typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := address_t;\n\n";

static const char clock_and_stream[] =
    "clock {\n\tname = perf_clock;\n\tdescription = \"perf clock\";\n\tfreq = 1000000000;\n\toffset = 0;\n};\n\n"
    "typealias integer { size = 64; align = 8; signed = false; map = clock.perf_clock.value; } := time_t;\n\n"
    "stream {\n\tid = 0;\n"
    "\tevent.header := struct { uint32_t id; time_t timestamp; };\n"
    "\tpacket.context := struct {\n"
    "\t\ttime_t timestamp_begin; time_t timestamp_end; uint64_t content_size; uint64_t packet_size;\n"
    "\t\tuint64_t events_discarded; uint32_t cpu_id;\n"
    "\t};\n};\n";

#define TASK_FIELDS "uint32_t pid; uint32_t ppid; uint32_t tid; uint32_t ptid; uint64_t time;"
#define MAP_FIELDS                                                                                                     \
    "uint32_t pid; uint32_t tid; address_t start; string filename; uint64_t time; address_t address; "                 \
    "address_t length; address_t pgoff; uint64_t inode; uint64_t generation; string build_id; uint8_t inherited;"

static const struct {
    const char *name, *fields;
} side_classes[SIDE_CLASS_COUNT] = {
    [CLASS_COMM] = {"perf_comm", "uint32_t pid; uint32_t tid; string comm; uint64_t time; uint8_t exec;"},
    [CLASS_EXIT] = {"perf_exit", TASK_FIELDS},
    [CLASS_FORK] = {"perf_fork", TASK_FIELDS},
    [CLASS_MMAP] = {"perf_mmap", MAP_FIELDS},
    [CLASS_MMAP2] = {"perf_mmap2", MAP_FIELDS},
    [CLASS_KSYMBOL] = {"perf_ksymbol", MAP_FIELDS},
    [CLASS_SWITCH] = {"perf_switch", "int32_t perf_tid; int32_t perf_pid; uint8_t out; uint8_t preempted; "
                                     "int32_t other_tid; int32_t other_pid; int32_t perf_cpu;"},
    [CLASS_RUNTIME_FRAME] = {CTF_RUNTIME_FRAME, "address_t address; string name; string filename; string runtime; "
                                                "string plumbing; uint32_t line; uint32_t flags;"},
};

static const struct {
    uint64_t bit;
    const char *fields;
} sample_fields[] = {
    {PERF_SAMPLE_IP, "address_t perf_ip;"},
    {PERF_SAMPLE_TID, "int32_t perf_tid; int32_t perf_pid;"},
    {PERF_SAMPLE_ID, "uint64_t perf_id;"},
    {PERF_SAMPLE_STREAM_ID, "uint64_t perf_stream_id;"},
    {PERF_SAMPLE_PERIOD, "uint64_t perf_period;"},
    {PERF_SAMPLE_WEIGHT, "uint64_t perf_weight;"},
    {PERF_SAMPLE_DATA_SRC, "uint64_t perf_data_src;"},
    {PERF_SAMPLE_TRANSACTION, "uint64_t perf_transaction;"},
    {PERF_SAMPLE_CALLCHAIN, "uint32_t perf_callchain_size; address_t perf_callchain[perf_callchain_size];"},
};

static const char *const reserved_words[] = {
    "align",          "callsite", "char",     "clock",   "const", "double", "enum",     "env",        "event",  "float",
    "floating_point", "int",      "integer",  "long",    "short", "signed", "stream",   "string",     "struct", "trace",
    "typealias",      "typedef",  "unsigned", "variant", "void",  "_Bool",  "_Complex", "_Imaginary",
};

static void write_quoted(FILE *stream, const char *prefix, const char *string)
{
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, string);
    fprintf(stream, "\"%s", prefix);
    for (const char *next = text_string(&printable); *next; next++)
        fprintf(stream, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
    fputs("\";\n", stream);
}

static void write_text_key(FILE *stream, const char *key, const char *value)
{
    if (!value)
        return;
    fprintf(stream, "\t%s = ", key);
    write_quoted(stream, "", value);
}

// As it would be had the stacks been recorded in the form that they have in the trace.
static void write_attribute(FILE *stream, const struct perf_event *event, uint32_t number)
{
    bool has_branches =
        event->sample_type & PERF_SAMPLE_BRANCH_STACK && event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    uint64_t flags = event->flags, fields = event->sample_type;
    uint32_t max_stack = event->max_stack;
    if (ctf_has_unwound_stacks(event) || has_branches) {
        fields |= PERF_SAMPLE_CALLCHAIN;
        flags &= ~(UINT64_C(1) << ATTRIBUTE_EXCLUDE_CALLCHAIN_USER);
        max_stack = UNWOUND_MAX_STACK - !ctf_has_unwound_stacks(event);
    }
    AUTO_FREE char *numbers =
        format_string("%x %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %x %x %x ", event->type, event->config,
                      event->period, fields, flags, max_stack, (uint32_t)event->clock, event->stack_copy_size);
    fprintf(stream, "\t" CTF_EVENT_KEY " = ", number);
    write_quoted(stream, numbers, event->name);
}

static void write_environment(FILE *stream, const struct perf_loader *source)
{
    const struct recording *recording = &source->recording;
    const struct perf_header *header = &recording->header;
    fprintf(stream, "env {\n\tdomain = \"kernel\";\n\ttracer_name = \"perf\";\n\tsysname = \"Linux\";\n\t%s = %d;\n",
            CTF_VERSION_KEY, CTF_VERSION);
    write_text_key(stream, "host", header->host);
    write_text_key(stream, "release", header->kernel_release);
    write_text_key(stream, "machine", header->architecture);
    write_text_key(stream, "perflame_shareable_command",
                   source->profile->command ? profile_text(source->profile, source->profile->command)
                                            : header->command);
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"lost_samples", recording->lost_samples},    {"throttles", recording->throttles},
        {"follows_threads", header->follows_threads}, {"end", MAX(recording->last_time, recording->tasks.last_time)},
        {"wall_end", source->search.recorded_until},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        fprintf(stream, "\tperflame_%s = %" PRIu64 ";\n", numbers[i].key, MIN(numbers[i].value, INT64_MAX));
    for (uint32_t i = 0; i < header->events.count; i++) {
        write_attribute(stream, &header->events.items[i], i);
        const struct tracepoint *tracepoint = perf_header_tracepoint(header, i);
        if (tracepoint) {
            fprintf(stream, "\t" CTF_PRINT_KEY " = ", i);
            write_quoted(stream, "", tracepoint->print_format);
        }
    }
    fputs("};\n\n", stream);
}

// An identifier that the class does not have yet. Readers take one leading underscore off.
static const char *name_field(struct string_table *taken, const char *wanted, const char *suffix)
{
    AUTO_FREE text_buffer name = {0};
    bool is_reserved =
        is_one_of(wanted, reserved_words, COUNT_OF(reserved_words)) || ends_with(wanted, "_t") || *wanted <= '9';
    text_format(&name, "%s%.100s%s", is_reserved ? "_" : "", wanted, suffix);
    for (char *next = name.items; *next; next++)
        if (!(*next >= '0' && *next <= '9') && !((*next | 0x20) >= 'a' && (*next | 0x20) <= 'z'))
            *next = '_';
    size_t length = name.count, known = string_count(taken);
    for (unsigned copy = 1; intern_string(taken, name.items + (*name.items == '_')) < known; copy++) {
        text_cut(&name, length);
        text_format(&name, "_dupl_%u", copy);
    }
    const char *unique = arena_copy_string(&taken->arena, name.items);
    return unique;
}

static void write_tracepoint_fields(FILE *stream, const struct tracepoint *tracepoint)
{
    static const char *const own_names[] = {
        "perf_ip",       "perf_tid",    "perf_pid",      "perf_id",          "perf_stream_id",
        "perf_period",   "perf_weight", "perf_data_src", "perf_transaction", "perf_callchain_size",
        "perf_callchain"};
    CLEANUP(string_table_free) struct string_table taken = {0};
    for (size_t i = 0; i < COUNT_OF(own_names); i++)
        intern_string(&taken, own_names[i]);
    for_each (field, &tracepoint->fields) {
        const char *name = name_field(&taken, field->name, "");
        const char *type = field->kind == FIELD_STRING ? "string"
                           : field->is_address         ? "address_t"
                           : field->is_signed          ? (ctf_is_wide(field) ? "int64_t" : "int32_t")
                                                       : (ctf_is_wide(field) ? "uint64_t" : "uint32_t");
        if (field->kind != FIELD_ARRAY) {
            fprintf(stream, "\t\t%s %s;\n", type, name);
        } else if (field->place == PLACE_FIXED) {
            fprintf(stream, "\t\t%s %s[%u];\n", type, name, field->size / field->item_size);
        } else {
            const char *length = name_field(&taken, field->name, "_size");
            fprintf(stream, "\t\tuint32_t %s; %s %s[%s];\n", length, type, name, length);
        }
    }
}

static void begin_class(FILE *stream, size_t number, const char *prefix, const char *name)
{
    fprintf(stream, "\nevent {\n\tid = %zu;\n\tstream_id = 0;\n\tname = ", number);
    write_quoted(stream, prefix, name);
    fputs("\tfields := struct {\n", stream);
}

static void write_sample_class(FILE *stream, struct perf_loader *source, uint32_t number)
{
    struct perf_header *header = &source->recording.header;
    const struct perf_event *event = &header->events.items[number];
    const struct tracepoint *tracepoint = perf_header_tracepoint(header, number);
    // Trace Compass makes its flame graph of the events whose names start with "cycles", and of no others.
    bool is_profiled = source->events[number].shown && event->type != PERF_TYPE_TRACEPOINT;
    const char *prefix = is_profiled == starts_with(event->name, "cycles") ? "" : is_profiled ? "cycles:" : "other:";
    begin_class(stream, number, prefix, tracepoint ? tracepoint->name : event->name);
    for (size_t i = 0; i < COUNT_OF(sample_fields); i++)
        if (ctf_written_fields(event) & sample_fields[i].bit)
            fprintf(stream, "\t\t%s\n", sample_fields[i].fields);
    if (event->type != PERF_TYPE_TRACEPOINT)
        fputs("\t\tuint32_t perf_kernel_depth; uint8_t perf_stack_end; uint8_t perf_cpumode;\n", stream);
    else if (tracepoint && event->sample_type & PERF_SAMPLE_RAW)
        write_tracepoint_fields(stream, tracepoint);
    fputs("\t};\n};\n", stream);
}

void ctf_write_metadata(FILE *stream, void *source)
{
    size_t count = ((const struct perf_loader *)source)->recording.header.events.count;
    fputs(preamble, stream);
    fprintf(stream,
            "trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = %s;\n"
            "\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n};\n\n",
            HOST_IS_BIG_ENDIAN ? "be" : "le");
    write_environment(stream, source);
    fputs(clock_and_stream, stream);
    for (uint32_t i = 0; i < count; i++)
        write_sample_class(stream, source, i);
    for (size_t i = 0; i < SIDE_CLASS_COUNT; i++) {
        begin_class(stream, count + i, "", side_classes[i].name);
        fprintf(stream, "\t\t%s\n\t};\n};\n", side_classes[i].fields);
    }
}
