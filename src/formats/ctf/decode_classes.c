// Decodes a trace's event classes and environment into the header of a perf.data. See decoder.h.
#include "formats/ctf/decoder.h"

#include "base/text.h"
#include "formats/perf/event.h"
#include "formats/perf/header.h"
#include "profile/command.h"

#include <stdio.h>

enum { MOST_THROTTLES = 1 << 20 };

static const char *const known_names[KNOWN_FIELD_COUNT] = {
    [PERF_IP] = "perf_ip",
    [PERF_TID] = "perf_tid",
    [PERF_PID] = "perf_pid",
    [PERF_CPU] = "perf_cpu",
    [PERF_PERIOD] = "perf_period",
    [PERF_CALLCHAIN] = "perf_callchain",
    [PERF_KERNEL_DEPTH] = "perf_kernel_depth",
    [PERF_STACK_END] = "perf_stack_end",
    [PERF_CPUMODE] = "perf_cpumode",
    [COMMON_TYPE] = "common_type",
    [PID] = "pid",
    [TID] = "tid",
    [PARENT_PID] = "ppid",
    [PARENT_TID] = "ptid",
    [TIME] = "time",
    [COMM] = "comm",
    [IS_EXEC] = "exec",
    [START] = "start",
    [FILENAME] = "filename",
    [ADDRESS] = "address",
    [LENGTH] = "length",
    [OFFSET] = "pgoff",
    [INODE] = "inode",
    [GENERATION] = "generation",
    [BUILD_ID] = "build_id",
    [IS_INHERITED] = "inherited",
    [IS_OUT] = "out",
    [IS_PREEMPTED] = "preempted",
    [OTHER_PID] = "other_pid",
    [OTHER_TID] = "other_tid",
    [PREVIOUS_COMM] = "prev_comm",
    [PREVIOUS_PID] = "prev_pid",
    [NEXT_COMM] = "next_comm",
    [NEXT_PID] = "next_pid",
    [NAME] = "name",
    [RUNTIME] = "runtime",
    [PLUMBING] = "plumbing",
    [LINE] = "line",
    [FLAGS] = "flags",
};

static const struct {
    const char *name;
    uint32_t record;
} side_records[] = {
    {"perf_comm", PERF_RECORD_COMM},     {"perf_exit", PERF_RECORD_EXIT},
    {"perf_fork", PERF_RECORD_FORK},     {"perf_mmap", PERF_RECORD_MMAP2},
    {"perf_mmap2", PERF_RECORD_MMAP2},   {"perf_ksymbol", PERF_RECORD_KSYMBOL},
    {"perf_switch", PERF_RECORD_SWITCH}, {CTF_RUNTIME_FRAME, RECORD_EVENT_UPDATE},
};

struct environment {
    struct string_table keys;
    VECTOR(struct ctf_setting) settings; // by key
};

// Returns an empty setting if the key is absent.
static struct ctf_setting setting_of(struct environment *environment, const char *key)
{
    uint32_t number = intern_string(&environment->keys, key);
    struct ctf_setting setting =
        number < environment->settings.count ? environment->settings.items[number] : (struct ctf_setting){0};
    setting.text = setting.text ? setting.text : "";
    return setting;
}

static void read_environment(struct environment *environment, const struct ctf_description *description)
{
    vector_push(&environment->settings, (struct ctf_setting){0});
    for_each (setting, &description->environment)
        if (intern_string(&environment->keys, setting->key) == environment->settings.count)
            vector_push(&environment->settings, *setting);
}

// Parses an event's attribute, which perflame's traces store. Returns the event's name, or NULL if the text is not one.
static const char *recall_attribute(const char *text, struct perf_event_attr *attribute)
{
    uint64_t numbers[8];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char *end;
        numbers[i] = strtoull(text, &end, 16);
        if (end == text || *end != ' ')
            return NULL;
        text = end + 1;
    }
    attribute->type = (uint32_t)numbers[0];
    attribute->config = numbers[1];
    attribute->sample_period = numbers[2];
    attribute->sample_type = numbers[3] & (PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN);
    attribute->freq = numbers[4] >> ATTRIBUTE_FREQUENCY & 1;
    attribute->exclude_callchain_user = numbers[4] >> ATTRIBUTE_EXCLUDE_CALLCHAIN_USER & 1;
    attribute->use_clockid = numbers[4] >> ATTRIBUTE_USE_CLOCKID & 1;
    attribute->sample_max_stack = (uint16_t)numbers[5];
    attribute->clockid = (int32_t)numbers[6];
    attribute->sample_stack_user = (uint32_t)numbers[7];
    return text;
}

// perf's traces have only an event's name. A clock without periods stays a raw event, so that it is not read as time.
static void infer_attribute(const struct decoded_class *class, const char *name, size_t stream_count,
                            struct perf_event_attr *attribute)
{
    bool is_tracepoint = class->places[COMMON_TYPE] != NONE;
    attribute->type = is_tracepoint ? PERF_TYPE_TRACEPOINT : PERF_TYPE_RAW;
    attribute->sample_period = 1;
    // Without CPUs, perf puts all events into the stream of CPU 0.
    attribute->sample_type =
        (is_tracepoint || stream_count > 1 || class->places[PERF_CPU] != NONE ? PERF_SAMPLE_CPU : 0) |
        (class->places[PERF_CALLCHAIN] != NONE ? PERF_SAMPLE_CALLCHAIN : 0);
    CLEANUP(arena_free) struct arena arena = {0};
    const char *plain = perf_event_plain_name(&(struct perf_event){.name = name}, &arena), *known;
    for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE && class->places[PERF_PERIOD] != NONE; type++) {
        for (uint64_t config = 0; !is_tracepoint && (known = generic_event_name(type, config)); config++) {
            attribute->type = equal_strings(known, plain) ? type : attribute->type;
            attribute->config = equal_strings(known, plain) ? config : attribute->config;
        }
    }
}

// Lays the tracepoint's own fields out as raw data, and describes that as the kernel would.
static void add_format(byte_buffer *formats, struct decoded_class *decoded, const struct ctf_class *class,
                       const char *print_format)
{
    const char *colon = strchr(class->name, ':');
    AUTO_FREE text_buffer text = {0};
    text_format(&text, "name: %s\nID: %u\n", colon ? colon + 1 : "", decoded->event);
    for (uint32_t i = decoded->places[COMMON_TYPE];
         i < class->fields.count && decoded->raw_fields.count < MAX_TRACE_FIELDS; i++) {
        const struct ctf_field *field = &class->fields.items[i];
        if (field->kind == CTF_OTHER)
            continue;
        const char *type = field->kind == CTF_TEXT ? "char" : field->is_hexadecimal ? "long long" : "u64";
        text_format(&text, field->kind == CTF_NUMBER ? "field:%s %s;" : "field:__data_loc %s[] %s;", type, field->name);
        text_format(&text, " offset:%zu; size:8; signed:%d;\n", 8 * decoded->raw_fields.count, field->is_signed);
        vector_push(&decoded->raw_fields, (struct raw_field){i, (uint8_t)field->kind});
    }
    text_format(&text, "print fmt: %s\n", print_format);
    put_tracing_format(formats, class->name, text.items);
}

static void add_event(struct ctf_decoder *decoder, struct decoded_class *decoded, const struct ctf_class *class,
                      struct environment *environment, size_t stream_count)
{
    struct written_event event = {.attribute = {.size = sizeof event.attribute, .sample_id_all = true}};
    struct short_text key;
    snprintf(key.text, sizeof key.text, CTF_EVENT_KEY, (unsigned)class->id);
    const char *name = recall_attribute(setting_of(environment, key.text).text, &event.attribute);
    if (!name)
        infer_attribute(decoded, class->name, stream_count, &event.attribute);
    event.name = string_at(&decoder->strings, intern_string(&decoder->strings, name ? name : class->name));
    decoded->record = PERF_RECORD_SAMPLE;
    decoded->event = (uint32_t)decoder->events.count;
    decoder->side_event = event.attribute.sample_type & PERF_SAMPLE_CPU ? decoded->event : decoder->side_event;
    event.attribute.sample_type |=
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    if (event.attribute.type == PERF_TYPE_TRACEPOINT) {
        event.attribute.config = decoded->event;
        event.attribute.sample_type |= PERF_SAMPLE_RAW;
    }
    vector_push(&event.ids, decoded->event + UINT64_C(1));
    vector_push(&decoder->events, event);
}

static struct decoded_class find_fields(const struct ctf_class *class)
{
    struct decoded_class decoded = {0};
    for (size_t known = 0; known < KNOWN_FIELD_COUNT; known++) {
        decoded.places[known] = NONE;
        for (uint32_t i = 0; i < class->fields.count && decoded.places[known] == NONE; i++)
            if (equal_strings(class->fields.items[i].name, known_names[known]))
                decoded.places[known] = i;
    }
    for (size_t i = 0; i < COUNT_OF(side_records); i++)
        if (equal_strings(class->name, side_records[i].name))
            decoded.record = side_records[i].record;
    return decoded;
}

static void add_classes(struct ctf_decoder *decoder, const struct ctf_description *description,
                        struct environment *environment, byte_buffer *tracing_data)
{
    AUTO_FREE byte_buffer formats = {0};
    size_t format_count = 0;
    for_each (class, &description->classes) {
        struct decoded_class decoded = find_fields(class);
        decoder->has_names |= decoded.record == PERF_RECORD_COMM;
        if (!decoded.record && (decoded.places[PERF_TID] != NONE || decoded.places[PERF_IP] != NONE) &&
            decoder->events.count < MAX_EVENTS)
            add_event(decoder, &decoded, class, environment, description->stream_count);
        if (decoded.record == PERF_RECORD_SAMPLE &&
            vector_last(&decoder->events)->attribute.type == PERF_TYPE_TRACEPOINT) {
            struct short_text key;
            snprintf(key.text, sizeof key.text, CTF_PRINT_KEY, (unsigned)class->id);
            add_format(&formats, &decoded, class, setting_of(environment, key.text).text);
            format_count++;
        }
        vector_push(&decoder->classes, decoded);
    }
    put_tracing_head(tracing_data, "", "", format_count);
    put_bytes(tracing_data, formats.items, formats.count);
    put_tracing_end(tracing_data);
}

static void describe_recording(struct ctf_decoder *decoder, struct environment *environment)
{
    static const struct {
        const char *key;
        enum feature feature;
    } texts[] = {{"host", FEATURE_HOSTNAME}, {"release", FEATURE_OSRELEASE}, {"machine", FEATURE_ARCH}};
    byte_buffer *features = decoder->writer.features, *records = &decoder->writer.pending;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = setting_of(environment, texts[i].key).text;
        if (*text)
            perf_put_counted_string(&features[texts[i].feature], text);
    }
    // Traces with this key hold every argument.
    AUTO_FREE text_buffer command = {0};
    command_add_shareable_line(&command, setting_of(environment, "perflame_command").text, NULL);
    const char *shareable = setting_of(environment, "perflame_shareable_command").text;
    if (*shareable || command.count)
        put_shareable_command(&decoder->writer, *shareable ? shareable : command.items);
    const char *machine = setting_of(environment, "machine").text;
    decoder->is_32_bit = *machine && !strstr(machine, "64") && !equal_strings(machine, "s390x");
    const uint64_t clock[] = {0, setting_of(environment, "perflame_wall_end").number,
                              setting_of(environment, "perflame_end").number};
    put_bytes(&features[FEATURE_CLOCK_DATA], clock, sizeof clock);

    size_t start = perf_begin_record(records, RECORD_THREAD_MAP, 0);
    put_bytes(records, (uint64_t[2]){setting_of(environment, "perflame_follows_threads").number}, 2 * sizeof(uint64_t));
    perf_end_record(records, start);
    start = perf_begin_record(records, PERF_RECORD_LOST_SAMPLES, 0);
    put_u64(records, setting_of(environment, "perflame_lost_samples").number);
    perf_end_record(records, start);
    for (uint64_t left = MIN(setting_of(environment, "perflame_throttles").number, MOST_THROTTLES); left > 0; left--)
        perf_end_record(records, perf_begin_record(records, PERF_RECORD_THROTTLE, 0));
}

static bool check_origin(struct environment *environment, struct error *error)
{
    const char *tracer = setting_of(environment, "tracer_name").text;
    if (!equal_strings(tracer, "perf"))
        return fail_as(error, ERROR_NOT_A_PROFILE,
                       "it is a CTF trace of %.100s, and only those of `perf data convert` and perflame are read",
                       *tracer ? tracer : "an unnamed tracer");
    return setting_of(environment, CTF_VERSION_KEY).number <= CTF_VERSION ||
           fail(error, "a newer perflame wrote it. Upgrade");
}

bool ctf_decode_classes(void *context, const struct ctf_description *description, struct error *error)
{
    struct ctf_decoder *decoder = context;
    struct environment environment = {0};
    AUTO_FREE byte_buffer tracing_data = {0};
    read_environment(&environment, description);
    if (check_origin(&environment, error)) {
        add_classes(decoder, description, &environment, &tracing_data);
        decoder->has_begun =
            decoder->events.count || fail_as(error, ERROR_NO_SAMPLES, "it has no samples or tracepoints");
    }
    if (decoder->has_begun) {
        perf_writer_begin(&decoder->writer, decoder->descriptor, decoder->events.items, decoder->events.count, false);
        put_bytes(&decoder->writer.features[FEATURE_TRACING_DATA], tracing_data.items, tracing_data.count);
        describe_recording(decoder, &environment);
        decoder->findings->is_ours = setting_of(&environment, CTF_VERSION_KEY).number > 0;
    }
    vector_free(&environment.settings);
    string_table_free(&environment.keys);
    return decoder->has_begun;
}
