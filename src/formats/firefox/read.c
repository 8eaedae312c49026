// Tells the Firefox Profiler's two formats apart, and reads what both have: meta, stacks, threads and samples.
#include "formats/firefox/read.h"

#include "base/lines.h"
#include "profile/command.h"

#include <math.h>

enum { OWN_META_VERSION = 1 };

// Looks near the start, where a profile has its `meta` even under a heading.
static bool find_meta(struct bytes content)
{
    enum { BYTES_SEARCHED = 512 };
    return memmem(content.data, MIN(content.size, BYTES_SEARCHED), "\"meta\":", strlen("\"meta\":"));
}

// Accepts any JSON, so that what is not a profile gets an error that says so. Folded stacks may begin with {closure} or
// [vdso].
static bool recognises(struct bytes content)
{
    enum { SURE_DEPTH = 8 };
    size_t depth = 0;
    for (struct cursor rest = lines_of(content); cursor_left(&rest) && depth < SURE_DEPTH; rest.next++) {
        if (*rest.next == '[' || *rest.next == '{')
            depth++;
        else if (!is_blank(*rest.next) && *rest.next != '\n')
            return (depth && *rest.next == '"') || find_meta(content);
    }
    return depth == SURE_DEPTH;
}

// Returns UINT64_MAX if the number is too large.
static uint64_t rounded(double number)
{
    return number >= 0x1p63 ? UINT64_MAX : number > 0 ? (uint64_t)llround(number) : 0;
}

static uint64_t time_at(const struct firefox_reader *reader, double milliseconds)
{
    uint64_t size = MIN(rounded(fabs(milliseconds) * 1e6), INT64_MAX);
    return milliseconds < 0 ? reader->clock_start - MIN(size, reader->clock_start) : reader->clock_start + size;
}

uint32_t firefox_read_library(struct firefox_reader *reader, const struct json_object *library)
{
    struct exchange *exchange = reader->exchange;
    uint32_t path = firefox_text(reader, json_get(library, "path"));
    path = path ? path : firefox_text(reader, json_get(library, "name"));
    struct exchange_library entry = {.breakpad_id = firefox_text(reader, json_get(library, "breakpadId"))};
    entry.module = exchange_module(exchange, path, firefox_text(reader, json_get(library, "codeId")));
    vector_push(&exchange->libraries, entry);
    return (uint32_t)exchange->libraries.count - 1;
}

enum frame_kind firefox_kind(const struct firefox_reader *reader, double category)
{
    return category >= 0 && category < (double)reader->kinds.count ? reader->kinds.items[(size_t)category] : FRAME_USER;
}

void firefox_read_stacks(struct firefox_reader *reader, const struct json_object *owner)
{
    struct firefox_table table = firefox_table(reader, owner, "stackTable", true);
    struct firefox_column frame_column = firefox_column(reader, &table, "frame", true),
                          offsets = firefox_column(reader, &table, "prefixOffset", false),
                          prefixes = firefox_column(reader, &table, "prefix", !offsets.count && frame_column.count);
    if (MAX(offsets.count, prefixes.count) != frame_column.count)
        exchange_report_damage(reader->exchange, table.members.text.next, "the columns of stackTable differ in length");
    reader->stacks.count = 0;
    for (uint32_t row = 0; row < frame_column.count; row++) {
        uint32_t frame = firefox_needed_index(reader, &frame_column, row, reader->frames.count);
        uint32_t offset = firefox_index(reader, &offsets, row, row + 1);
        uint32_t prefix = offset && offset != NONE ? row - offset : firefox_index(reader, &prefixes, row, row);
        if (reader->exchange->failed)
            return;
        uint32_t caller = prefix == NONE ? EMPTY_STACK : reader->stacks.items[prefix].as_caller;
        struct firefox_reference locations = reader->frames.items[frame], stack;
        stack.as_caller = stack.as_leaf = stack_push(reader->exchange->stacks, caller, locations.as_caller);
        if (locations.as_leaf != locations.as_caller)
            stack.as_leaf = stack_push(reader->exchange->stacks, caller, locations.as_leaf);
        vector_push(&reader->stacks, stack);
    }
}

// A pid or tid is a number or a string. "12.1" is a later task with the id 12.
static uint32_t task_id(struct firefox_reader *reader, struct cursor value)
{
    double number = json_number_of(value);
    if (isnan(number))
        return (uint32_t)strtol(json_text_of(value, &reader->text), NULL, 10);
    return fabs(number) <= UINT32_MAX ? (uint32_t)(int64_t)number : 0;
}

static struct thread identify(struct firefox_reader *reader, const struct json_object *object, double delay)
{
    struct thread thread = {task_id(reader, json_get(object, "pid")), task_id(reader, json_get(object, "tid")),
                            firefox_text(reader, json_get(object, "name")),
                            firefox_text(reader, json_get(object, "processName"))};
    thread.process_name = thread.process_name && thread.name ? thread.process_name : thread.name;
    struct profile *profile = reader->exchange->profile;
    double birth = json_number_of(json_get(object, "registerTime")),
           death = json_number_of(json_get(object, "unregisterTime"));
    if (reader->exchange->options->timeline && selection_has_thread(&reader->exchange->options->selection, thread.pid,
                                                                    thread.tid, profile_text(profile, thread.name)))
        vector_push(&reader->exchange->lifetimes, (struct lifetime){birth > 0 ? time_at(reader, birth + delay) : 0,
                                                                    death > 0 ? time_at(reader, death + delay) : 0,
                                                                    table_intern(&profile->threads, &thread)});
    return thread;
}

// Gives what a weight is to be multiplied by, or 0 if it counts samples.
static double choose_unit(struct firefox_reader *reader, const struct firefox_table *samples)
{
    struct cursor value = json_get(&samples->members, "weightType");
    const char *type = json_text_of(value, &reader->text);
    bool is_time = equal_strings(type, "tracing-ms"), is_size = equal_strings(type, "bytes");
    const char *unit = reader->unit ? reader->unit : is_time ? "nanoseconds" : is_size ? "bytes" : "samples";
    if (reader->exchange->unit && !equal_strings(unit, reader->exchange->unit))
        exchange_fail(reader->exchange, ERROR_OTHER, "some of its threads count %s, and others %s. Save them apart",
                      reader->exchange->unit, unit);
    reader->exchange->unit = unit;
    return is_time ? 1e6 : reader->sample_weight || equal_strings(unit, "samples") ? 0 : 1;
}

static struct amount amount_of(const struct firefox_reader *reader, double weight, double count, double scale)
{
    weight = isnan(weight) ? 1 : weight;
    if (scale > 0)
        return (struct amount){rounded(weight * scale), isnan(count) ? 1 : MAX(rounded(count), 1)};
    struct amount amount = {.count = rounded(weight)};
    if (__builtin_mul_overflow(amount.count, MAX(reader->sample_weight, 1), &amount.weight))
        amount.weight = UINT64_MAX;
    return amount;
}

void firefox_read_thread(struct firefox_reader *reader, const struct json_object *thread, double delay)
{
    struct firefox_table table = firefox_table(reader, thread, "samples", true);
    struct firefox_column stack_column = firefox_column(reader, &table, "stack", true),
                          times = firefox_column(reader, &table, "time", false),
                          deltas = firefox_column(reader, &table, "timeDeltas", false),
                          weights = firefox_column(reader, &table, "weight", false),
                          counts = firefox_column(reader, &table, "perflameCount", false);
    if (MAX(times.count, deltas.count) != stack_column.count || (weights.count && weights.count != stack_column.count))
        exchange_report_damage(reader->exchange, table.members.text.next, "the columns of samples differ in length");
    if (!stack_column.count || reader->exchange->failed)
        return;
    counts.count = counts.count == stack_column.count ? counts.count : 0; // the profiler may have cut the others
    struct exchange_row sample = {.thread = identify(reader, thread, delay)};
    double scale = choose_unit(reader, &table), time = 0;
    for (size_t row = 0; row < stack_column.count && !reader->exchange->failed; row++) {
        uint32_t stack = firefox_index(reader, &stack_column, row, reader->stacks.count);
        time = times.count ? firefox_value(&times, row) : time + firefox_value(&deltas, row);
        if (firefox_value(&weights, row) < 0)
            exchange_fail(
                reader->exchange, ERROR_OTHER,
                "it has negative weights, so it is a difference" CLI_ONLY(". Give `perflame diff` both profiles"));
        sample.time = time_at(reader, time + delay);
        sample.stack = stack == NONE ? EMPTY_STACK : reader->stacks.items[stack].as_leaf;
        sample.amount = amount_of(reader, firefox_value(&weights, row), firefox_value(&counts, row), scale);
        // The profiler shows no sample that lacks a stack. Ours lack one only if all their frames are hidden.
        if (sample.amount.count && (stack != NONE || reader->is_ours))
            vector_push(&reader->exchange->rows, sample);
    }
}

static const char *lasting_text(struct firefox_reader *reader, const struct json_object *object, const char *key)
{
    uint32_t text = firefox_text(reader, json_get(object, key));
    return text ? profile_text(reader->exchange->profile, text) : NULL;
}

// Digits alone are exact beyond 2^53. A program that has saved the profile again may have written 1.0 or 1e6.
static uint64_t whole_number(struct cursor value)
{
    uint64_t number;
    return parse_decimal(value, &number) ? number : rounded(json_number_of(value));
}

// What perflame adds to the profiles that it writes.
static void read_own_meta(struct firefox_reader *reader, const struct json_object *own)
{
    struct exchange *exchange = reader->exchange;
    reader->is_ours = true;
    reader->unit = lasting_text(reader, own, "unit");
    reader->sample_weight = whole_number(json_get(own, "sampleWeight"));
    reader->clock_start = whole_number(json_get(own, "clockStart"));
    const char *event = lasting_text(reader, own, "event");
    exchange->event = event ? event : "several events";
    exchange->frequency = (uint32_t)rounded(json_number_of(json_get(own, "frequency")));
    exchange->kind = json_number_of(json_get(own, "onCPU")) > 0 ? EVENT_ON_CPU : EVENT_OTHER;
    exchange->has_times = json_number_of(json_get(own, "hasTimes")) > 0;
}

static void read_meta(struct firefox_reader *reader, const struct json_object *meta)
{
    struct exchange *exchange = reader->exchange;
    uint64_t date = reader->clock_start = rounded(json_number_of(json_get(meta, "startTime")) * 1e6);
    double interval = json_number_of(json_get(meta, "interval"));
    exchange->event = "a Firefox profile";
    exchange->frequency = interval > 0 ? (uint32_t)MIN(rounded(1000 / interval), UINT32_MAX) : 0;
    exchange->has_times = true;
    struct json_object own = json_object_of(json_get(meta, "perflame"), &reader->arena);
    if (json_number_of(json_get(&own, "version")) == OWN_META_VERSION)
        read_own_meta(reader, &own);
    reader->clock_start = MIN(reader->clock_start, INT64_MAX);
    exchange->has_date = date;
    exchange->wall_offset = date - reader->clock_start;
    uint32_t product = firefox_text(reader, json_get(meta, "product"));
    if (!exchange->profile->command)
        command_set_from_title(exchange->profile, product);
    struct json_items categories = json_items_of(json_get(meta, "categories"));
    for (struct cursor item; json_next_item(&categories, &item);) {
        struct json_object category = json_object_of(item, &reader->arena);
        const char *name = json_text_of(json_get(&category, "name"), &reader->text);
        vector_push(&reader->kinds, equal_strings(name, "Kernel") ? FRAME_KERNEL
                                    : equal_strings(name, "JIT")  ? FRAME_JIT
                                                                  : FRAME_USER);
    }
}

static void read_profile(struct exchange *exchange)
{
    struct firefox_reader reader = {.exchange = exchange};
    struct json_object root = exchange_parse_json(exchange, &reader.arena);
    // Firefox's DevTools save the profile within their own recording.
    if (json_starts_with(json_get(&root, "profile"), '{'))
        root = json_object_of(json_get(&root, "profile"), &reader.arena);
    struct json_object meta = json_object_of(json_get(&root, "meta"), &reader.arena);
    read_meta(&reader, &meta);
    enum json_format format = json_format_of(exchange->input->files.items[0].bytes);
    double version = json_number_of(json_get(&meta, "preprocessedProfileVersion"));
    if (!meta.count || !json_starts_with(json_get(&root, "threads"), '['))
        exchange_fail(exchange, ERROR_NOT_A_PROFILE,
                      "it is %s, which we do not read. Of JSON, we read Firefox, Gecko, speedscope and .cpuprofile",
                      format == JSON_TRACE_EVENTS   ? "a trace of Chrome's"
                      : format == JSON_HEAP_PROFILE ? "a heap snapshot of V8"
                                                    : "JSON of another kind");
    else if (isnan(version))
        firefox_read_gecko(&reader, &root, json_number_of(json_get(&meta, "startTime")));
    else
        firefox_read_processed(&reader, &root, version);
    exchange_check_event(exchange);
    firefox_forget_columns(&reader);
    arena_free(&reader.arena);
    vector_free(&reader.text);
    vector_free(&reader.kinds);
    vector_free(&reader.strings);
    vector_free(&reader.frames);
    vector_free(&reader.stacks);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_profile, error);
}

const struct format_reader firefox_format = {recognises, load};
