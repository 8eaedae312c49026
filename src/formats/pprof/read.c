// Reads pprof's protocol buffer, as Go, perflame and other profilers write it.
#include "formats/pprof/fields.h"

#include "formats/exchange/import.h"

enum { MOST_NUMBERS = 16, MAX_INLINED_DEPTH = 1024 };

struct field {
    uint64_t number, value;
    enum wire_type type;
    struct cursor bytes;
};

// A message of which only single numbers are wanted, by field.
struct numbers {
    uint64_t of[MOST_NUMBERS];
};

struct entry {
    uint64_t id;
    uint32_t number; // of a mapping, its library; of a location, the exchange's number; of a function, its name
    uint32_t file;   // of a function
    uint64_t start;  // of a mapping: the address of its file's first byte; of a function: its first line
};

typedef TABLE(struct entry) entry_table;

struct column {
    const char *type, *unit;
};

struct pprof_reader {
    struct exchange *exchange;
    struct bytes content;
    const uint8_t *message; // the one that is being read, for errors
    index_vector strings;
    VECTOR(struct column) columns;
    size_t weight_column, count_column; // the second may be SIZE_MAX
    uint64_t scale;                     // from the weights' unit to ours
    entry_table mappings, functions, locations;
    number_vector ids, values;
    VECTOR(struct frame) frames;
};

static bool next_field(struct cursor *message, struct field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t key = read_uleb(message);
    *field = (struct field){.number = key >> 3, .type = key & 7};
    if (field->type == WIRE_NUMBER)
        field->value = read_uleb(message);
    else if (field->type == WIRE_BYTES)
        field->bytes = read_part(message, read_uleb(message));
    else
        cursor_skip(message, field->type == WIRE_FIXED64 ? 8 : field->type == WIRE_FIXED32 ? 4 : UINT64_MAX);
    return !message->failed;
}

// There is no magic number. The first fields must be a profile's, and text has no \b, with which most messages begin.
static bool recognises(struct bytes content)
{
    enum { FIELDS_CHECKED = 8, BYTES_SEARCHED = 4096 };
    struct cursor rest = cursor_over(content, false);
    size_t count = 0;
    for (struct field field; count < FIELDS_CHECKED && next_field(&rest, &field); count++) {
        bool is_message = field.number <= PPROF_STRING || field.number == PPROF_PERIOD_TYPE;
        if (!field.number || field.number > PPROF_DOCUMENT_URL ||
            (field.type != (is_message ? WIRE_BYTES : WIRE_NUMBER) && field.number != PPROF_COMMENT))
            return false;
    }
    return count >= 2 && memchr(content.data, '\b', MIN(content.size, BYTES_SEARCHED));
}

static void report_damage(struct pprof_reader *reader, const char *problem)
{
    exchange_fail(reader->exchange, ERROR_DAMAGED,
                  "it is a damaged pprof profile: at byte %zu, %s. Copy or write it again",
                  (size_t)(reader->message - reader->content.data), problem);
}

static bool take_field(struct pprof_reader *reader, struct cursor *message, struct field *field)
{
    bool taken = !reader->exchange->failed && next_field(message, field);
    if (message->failed)
        report_damage(reader, "a field is malformed or cut short");
    return taken;
}

static struct numbers read_numbers(struct pprof_reader *reader, struct cursor message)
{
    struct numbers numbers = {0};
    for (struct field field; take_field(reader, &message, &field);)
        if (field.number < MOST_NUMBERS)
            numbers.of[field.number] = field.value;
    return numbers;
}

// A list may be packed into one field, or take one for each number.
static void add_to_list(struct pprof_reader *reader, struct field field, number_vector *list)
{
    if (field.type == WIRE_NUMBER)
        vector_push(list, field.value);
    while (cursor_left(&field.bytes))
        vector_push(list, read_uleb(&field.bytes));
    if (field.bytes.failed)
        report_damage(reader, "a list of numbers is cut short");
}

static uint32_t string_of(struct pprof_reader *reader, uint64_t index)
{
    if (index < reader->strings.count)
        return reader->strings.items[index];
    report_damage(reader, "a string is referred to that is not there");
    return 0;
}

static const char *text_of(struct pprof_reader *reader, uint64_t index)
{
    return profile_text(reader->exchange->profile, string_of(reader, index));
}

static struct entry entry_of(struct pprof_reader *reader, const entry_table *table, uint64_t id)
{
    uint32_t found = table_find(table, &id);
    if (found != NONE)
        return table->items[found];
    report_damage(reader, "a location, function or mapping is referred to that is not there");
    return (struct entry){0};
}

static void add_entry(entry_table *table, struct entry entry)
{
    *table_entry(table, &entry.id) = entry;
}

static void read_text(struct pprof_reader *reader, struct cursor text)
{
    vector_push(&reader->strings, intern_cursor(reader->exchange->profile, text));
}

static void read_sample_type(struct pprof_reader *reader, struct cursor message)
{
    struct numbers type = read_numbers(reader, message);
    vector_push(&reader->columns,
                (struct column){text_of(reader, type.of[VALUE_TYPE]), text_of(reader, type.of[VALUE_UNIT])});
}

static void read_mapping(struct pprof_reader *reader, struct cursor message)
{
    struct exchange *exchange = reader->exchange;
    struct numbers mapping = read_numbers(reader, message);
    uint32_t path = string_of(reader, mapping.of[MAPPING_FILE]);
    uint64_t start = mapping.of[MAPPING_START] - mapping.of[MAPPING_OFFSET];
    uint32_t library = path ? (uint32_t)exchange->libraries.count : NONE;
    if (path)
        vector_push(
            &exchange->libraries,
            (struct exchange_library){exchange_module(exchange, path, string_of(reader, mapping.of[MAPPING_BUILD_ID])),
                                      mapping.of[MAPPING_OFFSET], mapping.of[MAPPING_END] - start, true, 0});
    add_entry(&reader->mappings, (struct entry){mapping.of[MAPPING_ID], library, .start = start});
}

static void read_function(struct pprof_reader *reader, struct cursor message)
{
    struct numbers function = read_numbers(reader, message);
    uint32_t name = string_of(reader, function.of[FUNCTION_NAME]),
             symbol = string_of(reader, function.of[FUNCTION_SYSTEM_NAME]);
    name = !name || name == symbol ? exchange_demangle(reader->exchange, symbol) : name;
    add_entry(&reader->functions,
              (struct entry){function.of[FUNCTION_ID], name, .file = string_of(reader, function.of[FUNCTION_FILE]),
                             .start = function.of[FUNCTION_START_LINE]});
}

static void read_location(struct pprof_reader *reader, struct cursor message)
{
    struct exchange *exchange = reader->exchange;
    struct numbers location = read_numbers(reader, message);
    // pprof itself takes a mapping that is not there for none.
    uint32_t found = table_find(&reader->mappings, &location.of[LOCATION_MAPPING]);
    struct entry mapping = found == NONE ? (struct entry){.number = NONE} : reader->mappings.items[found];
    uint32_t module = mapping.number == NONE ? NONE : exchange->libraries.items[mapping.number].module;
    reader->frames.count = 0;
    for (struct field field; take_field(reader, &message, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        struct numbers line = read_numbers(reader, field.bytes);
        struct entry function = entry_of(reader, &reader->functions, line.of[LINE_FUNCTION]);
        vector_push(&reader->frames,
                    (struct frame){function.number, module, function.file, (uint32_t)line.of[LINE_NUMBER],
                                   .inlined = true, .start_line = (uint32_t)function.start});
    }
    if (reader->frames.count > MAX_INLINED_DEPTH)
        report_damage(reader, "functions are inlined too deeply: more than 1,024 levels");
    if (reader->frames.count)
        vector_last(&reader->frames)->inlined = false;
    uint32_t number =
        reader->frames.count
            ? exchange_named_location(exchange, reader->frames.items, reader->frames.count)
            : exchange_address_location(exchange, mapping.number, location.of[LOCATION_ADDRESS] - mapping.start);
    add_entry(&reader->locations, (struct entry){location.of[LOCATION_ID], .number = number});
}

static void read_label(struct pprof_reader *reader, struct cursor message, struct thread *thread)
{
    struct numbers label = read_numbers(reader, message);
    const char *key = text_of(reader, label.of[LABEL_KEY]);
    if (equal_strings(key, "thread"))
        thread->name = string_of(reader, label.of[LABEL_TEXT]);
    else if (equal_strings(key, "process"))
        thread->process_name = string_of(reader, label.of[LABEL_TEXT]);
    else if (equal_strings(key, "tid"))
        thread->tid = (uint32_t)label.of[LABEL_NUMBER];
    else if (equal_strings(key, "pid"))
        thread->pid = (uint32_t)label.of[LABEL_NUMBER];
}

static struct amount amount_of_values(struct pprof_reader *reader)
{
    if (reader->values.count != reader->columns.count) {
        report_damage(reader, "a sample does not have one value for each type");
        return (struct amount){0};
    }
    struct amount amount = {reader->values.items[reader->weight_column], 0};
    if (amount.weight > INT64_MAX)
        exchange_fail(reader->exchange, ERROR_OTHER,
                      "it has negative values, so it is a difference" CLI_ONLY(". Give `perflame diff` both profiles"));
    amount.count = reader->count_column == SIZE_MAX ? amount.weight > 0 : reader->values.items[reader->count_column];
    if (__builtin_mul_overflow(amount.weight, reader->scale, &amount.weight))
        amount.weight = UINT64_MAX;
    amount.count = MAX(amount.count, amount.weight > 0);
    return amount;
}

static void read_sample(struct pprof_reader *reader, struct cursor message)
{
    struct exchange_row sample = {.stack = EMPTY_STACK};
    reader->ids.count = reader->values.count = 0;
    for (struct field field; take_field(reader, &message, &field);) {
        if (field.number == SAMPLE_LOCATIONS || field.number == SAMPLE_VALUES)
            add_to_list(reader, field, field.number == SAMPLE_VALUES ? &reader->values : &reader->ids);
        else if (field.number == SAMPLE_LABEL)
            read_label(reader, field.bytes, &sample.thread);
    }
    sample.thread.process_name = sample.thread.process_name ? sample.thread.process_name : sample.thread.name;
    sample.amount = amount_of_values(reader);
    if (!sample.amount.count)
        return;
    for (size_t i = reader->ids.count; i-- > 0;)
        sample.stack = stack_push(reader->exchange->stacks, sample.stack,
                                  entry_of(reader, &reader->locations, reader->ids.items[i]).number);
    vector_push(&reader->exchange->rows, sample);
}

// Fields come in any order, so each kind has a pass of its own. After a failure this reads nothing.
static void read_all(struct pprof_reader *reader, unsigned kind,
                     void (*read)(struct pprof_reader *reader, struct cursor message))
{
    struct cursor rest = cursor_over(reader->content, false);
    for (struct field field; reader->message = rest.next, take_field(reader, &rest, &field);)
        if (field.number == kind)
            read(reader, field.bytes);
}

static void choose_unit(struct pprof_reader *reader)
{
    static const char *const times[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};
    struct exchange *exchange = reader->exchange;
    const struct column *columns = reader->columns.items, *chosen = &columns[reader->weight_column];
    bool is_count = equal_strings(chosen->unit, "count") || !*chosen->unit;
    exchange->event = chosen->type;
    exchange->unit = is_count && *chosen->type ? chosen->type : is_count ? "samples" : chosen->unit;
    exchange->kind = equal_strings(chosen->type, "cpu") ? EVENT_ON_CPU : EVENT_OTHER;
    reader->scale = 1;
    for (uint64_t i = 0, scale = 1; i < COUNT_OF(times); i++, scale *= 1000) {
        if (equal_strings(chosen->unit, times[i])) {
            exchange->unit = times[0];
            reader->scale = scale;
        }
    }
    // Go puts a count before each measure: samples and cpu, alloc_objects and alloc_space.
    bool follows_count = chosen > columns && equal_strings(chosen[-1].unit, "count") &&
                         (!is_count || equal_strings(chosen[-1].type, "samples"));
    reader->count_column = follows_count ? reader->weight_column - 1 : is_count ? reader->weight_column : SIZE_MAX;
}

static void choose_column(struct pprof_reader *reader, const struct numbers *profile)
{
    struct exchange *exchange = reader->exchange;
    const char *asked =
        exchange->options->event && !equal_strings(exchange->options->event, "all") ? exchange->options->event : NULL;
    const char *wanted = asked ? asked : text_of(reader, profile->of[PPROF_DEFAULT_SAMPLE_TYPE]);
    if (!reader->columns.count)
        report_damage(reader, "it ends without having named a type of samples");
    if (reader->exchange->failed)
        return;
    AUTO_FREE text_buffer types = {0};
    reader->weight_column = asked ? SIZE_MAX : reader->columns.count - 1;
    for (size_t i = 0; i < reader->columns.count; i++) {
        text_format(&types, "%s%s", i ? ", " : "", reader->columns.items[i].type);
        if (*wanted && equal_strings(reader->columns.items[i].type, wanted))
            reader->weight_column = i;
    }
    if (reader->weight_column == SIZE_MAX)
        exchange_fail(exchange, ERROR_INVALID_OPTION, "it has no samples of an event '%s'. It has %s", wanted,
                      types.items);
    else
        choose_unit(reader);
    if (!asked && reader->columns.count > 2)
        profile_note(exchange->profile, NOTE_NOTICE, "%s: showing %s. --event picks one of %s", exchange->input->name,
                     reader->columns.items[reader->weight_column].type, types.items);
}

static void read_profile(struct exchange *exchange)
{
    struct pprof_reader reader = {exchange, .content = exchange->input->files.items[0].bytes};
    read_all(&reader, PPROF_STRING, read_text);
    read_all(&reader, PPROF_SAMPLE_TYPE, read_sample_type);
    struct numbers numbers = read_numbers(&reader, cursor_over(reader.content, false));
    choose_column(&reader, &numbers);
    read_all(&reader, PPROF_MAPPING, read_mapping);
    read_all(&reader, PPROF_FUNCTION, read_function);
    read_all(&reader, PPROF_LOCATION, read_location);
    read_all(&reader, PPROF_SAMPLE, read_sample);
    exchange->profile->duration += numbers.of[PPROF_DURATION];
    if (!exchange->profile->timeline.wall_start)
        exchange->profile->timeline.wall_start = numbers.of[PPROF_TIME];
    vector_free(&reader.strings);
    vector_free(&reader.columns);
    table_free(&reader.mappings);
    table_free(&reader.functions);
    table_free(&reader.locations);
    vector_free(&reader.ids);
    vector_free(&reader.values);
    vector_free(&reader.frames);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_profile, error);
}

const struct format_reader pprof_format = {recognises, load};
