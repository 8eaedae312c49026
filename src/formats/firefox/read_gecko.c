// The frames of the Gecko format, each of which is one string: "name (in library)", "name (script:line:column)", an
// address, or a label.
#include "formats/firefox/read.h"

#include "base/sort.h"

#include <math.h>

struct gecko_mapping {
    uint64_t start, end, offset;
    uint32_t library;
};

// What a frame's string says. Threads and lines repeat them, so each is taken apart once.
struct gecko_location {
    uint32_t text;
    struct frame frame;
    uint64_t address; // in place of the frame, or 0
};

struct gecko {
    struct firefox_reader *reader;
    VECTOR(struct gecko_mapping) mappings; // of one process
    TABLE(struct gecko_location) locations;
};

static uint64_t address_in(const struct json_object *object, const char *key)
{
    double address = json_number_of(json_get(object, key));
    return address > 0 && address < 0x1p64 ? (uint64_t)address : 0;
}

static void read_mappings(struct gecko *gecko, const struct json_object *process)
{
    struct json_items libraries = json_items_of(json_get(process, "libs"));
    for (struct cursor item; json_next_item(&libraries, &item);) {
        struct json_object library = json_object_of(item, &gecko->reader->arena);
        vector_push(&gecko->mappings, (struct gecko_mapping){address_in(&library, "start"), address_in(&library, "end"),
                                                             address_in(&library, "offset"),
                                                             firefox_read_library(gecko->reader, &library)});
    }
    vector_sort_by_number(&gecko->mappings);
}

static uint32_t location_of_address(struct gecko *gecko, uint64_t address)
{
    size_t count = count_up_to(gecko->mappings.items, gecko->mappings.count, sizeof(struct gecko_mapping), address);
    const struct gecko_mapping *mapping = count ? &gecko->mappings.items[count - 1] : NULL;
    if (!mapping || address >= mapping->end)
        return exchange_address_location(gecko->reader->exchange, NONE, 0);
    return exchange_address_location(gecko->reader->exchange, mapping->library,
                                     address - mapping->start + mapping->offset);
}

static char *find_last(char *text, const char *part)
{
    char *last = NULL;
    for (char *found = text; (found = strstr(found, part)); found++)
        last = found;
    return last;
}

// Cuts off " (in library)", which an offset or a line may follow.
static bool take_library(struct exchange *exchange, char *location, struct frame *frame)
{
    char *start = find_last(location, " (in "), *end = start ? strchr(start, ')') : NULL;
    if (!end || (end[1] && !starts_with(end, ") + ") && !starts_with(end, ") (")))
        return false;
    *start = *end = 0;
    start += strlen(" (in ");
    frame->module = *start ? exchange_module(exchange, profile_string(exchange->profile, start), 0) : NONE;
    return true;
}

// Cuts off " (script:line:column)[source]", of which the column and the source are optional.
static void take_script(struct exchange *exchange, char *location, struct frame *frame)
{
    char *start = find_last(location, " ("), *end = strrchr(location, ')'), *line = NULL;
    if (!start || !end || end < start || (end[1] && end[1] != '['))
        return;
    for (unsigned numbers = 0; numbers < 2; numbers++) {
        char *digits = end;
        while (digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        if (digits == end || digits[-1] != ':')
            break;
        line = digits;
        end = digits - 1;
    }
    if (!line)
        return;
    *start = *end = 0;
    frame->file = profile_string(exchange->profile, start + strlen(" ("));
    frame->line = (uint32_t)strtoul(line, NULL, 10);
}

static const struct gecko_location *location_of(struct gecko *gecko, uint32_t text)
{
    struct firefox_reader *reader = gecko->reader;
    struct exchange *exchange = reader->exchange;
    size_t known = gecko->locations.count;
    struct gecko_location *location = table_entry(&gecko->locations, &text);
    if (gecko->locations.count == known)
        return location;
    text_cut(&reader->text, 0);
    text_add(&reader->text, profile_text(exchange->profile, text));
    char *name = reader->text.items, *end = name;
    uint64_t address = starts_with(name, "0x") ? strtoull(name, &end, 16) : 0;
    location->address = *end ? 0 : address;
    location->frame.module = NONE;
    if (!take_library(exchange, name, &location->frame))
        take_script(exchange, name, &location->frame);
    uint32_t symbol = profile_string(exchange->profile, name);
    location->frame.name = reader->is_ours ? symbol : exchange_demangle(exchange, symbol);
    return location;
}

static struct firefox_reference reference_of(struct gecko *gecko, const struct gecko_location *location, uint32_t line,
                                             enum frame_kind kind)
{
    if (location->address) {
        uint32_t leaf = location_of_address(gecko, location->address);
        return (struct firefox_reference){.as_caller = location_of_address(gecko, location->address - 1),
                                          .as_leaf = leaf};
    }
    struct frame frame = location->frame;
    frame.line = line ? line : frame.line;
    frame.kind = (uint8_t)kind;
    uint32_t number = exchange_named_location(gecko->reader->exchange, &frame, 1);
    return (struct firefox_reference){number, number};
}

static void read_frames(struct gecko *gecko, const struct json_object *thread)
{
    struct firefox_reader *reader = gecko->reader;
    firefox_read_strings(reader, json_get(thread, "stringTable"));
    struct firefox_table table = firefox_table(reader, thread, "frameTable", true);
    struct firefox_column locations = firefox_column(reader, &table, "location", true),
                          lines = firefox_column(reader, &table, "line", false),
                          categories = firefox_column(reader, &table, "category", false);
    reader->frames.count = 0;
    for (size_t row = 0; row < locations.count; row++) {
        uint32_t location = firefox_needed_index(reader, &locations, row, reader->strings.count);
        if (location == NONE)
            return;
        vector_push(&reader->frames, reference_of(gecko, location_of(gecko, reader->strings.items[location]),
                                                  firefox_small_number(&lines, row),
                                                  firefox_kind(reader, firefox_value(&categories, row))));
    }
}

// The limit on the depth of JSON is also that of this recursion.
void firefox_read_gecko(struct firefox_reader *reader, const struct json_object *root, double start_time)
{
    struct gecko gecko = {.reader = reader};
    struct json_object meta = json_object_of(json_get(root, "meta"), &reader->arena);
    double delay = json_number_of(json_get(&meta, "startTime")) - start_time;
    read_mappings(&gecko, root);
    struct json_items threads = json_items_of(json_get(root, "threads"));
    for (struct cursor item; !reader->exchange->failed && json_next_item(&threads, &item);) {
        struct json_object thread = json_object_of(item, &reader->arena);
        read_frames(&gecko, &thread);
        firefox_read_stacks(reader, &thread);
        firefox_read_thread(reader, &thread, isnan(delay) ? 0 : delay);
        firefox_forget_columns(reader);
    }
    vector_free(&gecko.mappings);
    table_free(&gecko.locations);
    struct json_items processes = json_items_of(json_get(root, "processes"));
    for (struct cursor item; !reader->exchange->failed && json_next_item(&processes, &item);) {
        struct json_object process = json_object_of(item, &reader->arena);
        firefox_read_gecko(reader, &process, start_time);
    }
}
