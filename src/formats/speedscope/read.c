// Reads speedscope's own format, which py-spy, rbspy, dotnet-trace and others write. Each of a file's profiles becomes
// a thread. A profile lists either samples or the moments at which frames open and close.
#include "formats/exchange/json.h"

#include <math.h>

enum { FRACTION_DECIMALS = 6 };

struct speedscope_reader {
    struct exchange *exchange;
    struct arena arena;
    text_buffer text;
    index_vector locations;  // by frame
    VECTOR(double) weights;  // by row, in the exchange's unit
    struct exchange_row row; // what the rows of the present profile share
    double scale;            // from that profile's unit
};

static bool recognises(struct bytes content)
{
    return json_format_of(content) == JSON_SPEEDSCOPE;
}

static uint32_t string_of(struct speedscope_reader *reader, const struct json_object *object, const char *key)
{
    return profile_string(reader->exchange->profile, json_text_of(json_get(object, key), &reader->text));
}

static void read_frames(struct speedscope_reader *reader, struct cursor array)
{
    struct json_items frames = json_items_of(array);
    for (struct cursor item; json_next_item(&frames, &item);) {
        struct json_object object = json_object_of(item, &reader->arena);
        uint32_t line = json_index_of(json_get(&object, "line"), NONE);
        struct frame frame = {exchange_demangle(reader->exchange, string_of(reader, &object, "name")), NONE,
                              string_of(reader, &object, "file"), .line = line == NONE ? 0 : line};
        vector_push(&reader->locations, exchange_named_location(reader->exchange, &frame, 1));
    }
}

static void choose_unit(struct speedscope_reader *reader, struct cursor value)
{
    static const struct {
        const char *name, *ours;
        double scale;
    } units[] = {
        {"none", "samples", 1},
        {"bytes", "bytes", 1},
        {"nanoseconds", "nanoseconds", 1},
        {"microseconds", "nanoseconds", 1e3},
        {"milliseconds", "nanoseconds", 1e6},
        {"seconds", "nanoseconds", 1e9},
    };
    struct exchange *exchange = reader->exchange;
    const char *name = json_text_of(value, &reader->text);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!equal_strings(name, units[i].name))
            continue;
        if (exchange->unit && !equal_strings(exchange->unit, units[i].ours))
            exchange_fail(exchange, ERROR_OTHER, "some of its profiles count %s, and others %s. Save them apart",
                          exchange->unit, units[i].ours);
        exchange->unit = units[i].ours;
        reader->scale = units[i].scale;
        return;
    }
    exchange_report_damage(exchange, value.next, "a profile's unit should be here");
}

static uint64_t rounded(double number)
{
    return number > 0 ? (uint64_t)llround(fmin(number, 0x1p62)) + (number > 0x1p62 ? INT64_MAX : 0) : 0;
}

// speedscope counts the time with no open frame in no function, so it has no row.
static void add_row(struct speedscope_reader *reader, uint32_t stack, double start, double weight, const uint8_t *place)
{
    if (!(weight >= 0))
        exchange_report_damage(reader->exchange, place, "a weight is negative or missing, or events are out of order");
    if (!(weight > 0) || stack == EMPTY_STACK)
        return;
    reader->row.stack = stack;
    reader->row.time = MIN(rounded(start * reader->scale), INT64_MAX);
    vector_push(&reader->exchange->rows, reader->row);
    vector_push(&reader->weights, weight * reader->scale);
}

static uint32_t location_of(struct speedscope_reader *reader, struct cursor index)
{
    uint32_t frame = json_index_of(index, reader->locations.count);
    if (frame == NONE)
        exchange_report_damage(reader->exchange, index.next, "the number of a frame should be here");
    return frame == NONE ? 0 : reader->locations.items[frame];
}

static void read_samples(struct speedscope_reader *reader, const struct json_object *profile)
{
    struct json_items samples = json_items_of(json_get(profile, "samples")),
                      weights = json_items_of(json_get(profile, "weights"));
    double time = fmax(json_number_of(json_get(profile, "startValue")), 0);
    struct cursor sample, weight;
    while (!reader->exchange->failed && json_next_item(&samples, &sample)) {
        uint32_t stack = EMPTY_STACK;
        struct json_items frames = json_items_of(sample);
        for (struct cursor frame; !reader->exchange->failed && json_next_item(&frames, &frame);)
            stack = stack_push(reader->exchange->stacks, stack, location_of(reader, frame));
        json_next_item(&weights, &weight);
        add_row(reader, stack, time, json_number_of(weight), sample.next);
        time += json_number_of(weight);
    }
    if (json_next_item(&weights, &weight))
        exchange_report_damage(reader->exchange, weight.next, "this weight lacks its sample");
}

static void read_events(struct speedscope_reader *reader, const struct json_object *profile)
{
    struct exchange *exchange = reader->exchange;
    struct json_items events = json_items_of(json_get(profile, "events"));
    uint32_t stack = EMPTY_STACK;
    double last = NAN;
    for (struct cursor item; !exchange->failed && json_next_item(&events, &item);) {
        CLEANUP(arena_free) struct arena arena = {0};
        struct json_object event = json_object_of(item, &arena);
        double time = json_number_of(json_get(&event, "at"));
        add_row(reader, stack, last, time - (isnan(last) ? time : last), item.next);
        last = time;
        uint32_t location = location_of(reader, json_get(&event, "frame"));
        if (equal_strings(json_text_of(json_get(&event, "type"), &reader->text), "O"))
            stack = stack_push(exchange->stacks, stack, location);
        else if (stack != EMPTY_STACK && stack_at(exchange->stacks, stack).frame == location)
            stack = stack_at(exchange->stacks, stack).caller;
        else
            exchange_report_damage(exchange, item.next, "this event closes a frame that is not the innermost open one");
    }
    if (stack != EMPTY_STACK)
        exchange_report_damage(exchange, profile->text.next, "this profile leaves a frame open");
}

// Weights without a unit may have fractions.
static void round_weights(struct speedscope_reader *reader)
{
    struct exchange *exchange = reader->exchange;
    bool counts = equal_strings(exchange->unit, "samples"), has_fractions = false;
    for_each (weight, &reader->weights)
        has_fractions |= counts && *weight != floor(*weight);
    exchange->unit = has_fractions ? unit_with_decimals(FRACTION_DECIMALS) : exchange->unit;
    double scale = has_fractions ? (double)power_of_ten(FRACTION_DECIMALS) : 1;
    for (size_t i = 0; i < reader->weights.count; i++)
        exchange->rows.items[i].amount = (struct amount){rounded(reader->weights.items[i] * scale),
                                                         counts ? rounded(ceil(reader->weights.items[i])) : 1};
}

static void read_file(struct exchange *exchange)
{
    struct speedscope_reader reader = {.exchange = exchange};
    struct json_object root = exchange_parse_json(exchange, &reader.arena),
                       shared = json_object_of(json_get(&root, "shared"), &reader.arena);
    read_frames(&reader, json_get(&shared, "frames"));
    struct json_items profiles = json_items_of(json_get(&root, "profiles"));
    for (struct cursor item; !exchange->failed && json_next_item(&profiles, &item);) {
        struct json_object profile = json_object_of(item, &reader.arena);
        reader.row.thread.name = reader.row.thread.process_name = string_of(&reader, &profile, "name");
        reader.row.thread.pid = ++reader.row.thread.tid;
        choose_unit(&reader, json_get(&profile, "unit"));
        (json_get(&profile, "events").next ? read_events : read_samples)(&reader, &profile);
    }
    exchange->event = "a speedscope profile";
    if (exchange->unit)
        round_weights(&reader);
    exchange->has_times = exchange->unit && equal_strings(exchange->unit, "nanoseconds");
    exchange_check_event(exchange);
    arena_free(&reader.arena);
    vector_free(&reader.text);
    vector_free(&reader.locations);
    vector_free(&reader.weights);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_file, error);
}

const struct format_reader speedscope_format = {recognises, load};
