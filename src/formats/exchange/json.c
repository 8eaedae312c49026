#include "formats/exchange/json.h"

#include "base/lines.h"

enum json_format json_format_of(struct bytes content)
{
    enum { LONGEST_HEADING = 512 };
    static const struct {
        const char *key;
        enum json_format format;
    } keys[] = {
        {"\"meta\"", JSON_FIREFOX},        {"\"threads\"", JSON_FIREFOX},          {"\"timeDeltas\"", JSON_CPUPROFILE},
        {"\"nodes\"", JSON_CPUPROFILE},    {"\"timestamps\"", JSON_CPUPROFILE},    {"\"head\"", JSON_CPUPROFILE},
        {"\"profiles\"", JSON_SPEEDSCOPE}, {"\"traceEvents\"", JSON_TRACE_EVENTS}, {"\"snapshot\"", JSON_HEAP_PROFILE},
    };
    const uint8_t *start = content.size ? memchr(content.data, '{', MIN(content.size, LONGEST_HEADING)) : NULL;
    if (!start)
        return JSON_OTHER;
    struct json_items members = {{start + 1, content.data + content.size, false, false}};
    for (struct cursor key, value; json_next_item(&members, &key) && json_starts_with(key, '"');) {
        if (memchr(content.data, '[', (size_t)(start - content.data)))
            return line_ends_with(key, "pid\"") || line_ends_with(key, "args\"") ? JSON_TRACE_EVENTS : JSON_OTHER;
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (line_starts_with(key, keys[i].key))
                return keys[i].format;
        json_next_item(&members, &value);
    }
    return JSON_OTHER;
}

struct json_object exchange_parse_json(struct exchange *exchange, struct arena *arena)
{
    struct cursor text = lines_of(exchange->input->files.items[0].bytes), value;
    const char *problem = json_parse(text, &value);
    if (problem && !json_starts_with(text, '{') && !json_starts_with(text, '[') &&
        !memchr(text.next, '{', (size_t)(value.next - text.next)))
        exchange_fail(exchange, ERROR_NOT_A_PROFILE, "other text stands above its JSON. Delete all before the first {");
    else if (problem)
        exchange_report_damage(exchange, value.next, "%s", problem);
    return problem ? (struct json_object){0} : json_object_of(value, arena);
}

void exchange_report_damage(struct exchange *exchange, const uint8_t *place, const char *format, ...)
{
    if (exchange->failed)
        return;
    const uint8_t *line = exchange->input->files.items[0].bytes.data;
    place = place ? place : line;
    size_t number = 1;
    for (const uint8_t *newline; (newline = memchr(line, '\n', (size_t)(place - line))); number++)
        line = newline + 1;
    AUTO_FREE char *problem = format_own_arguments(format);
    exchange_fail(exchange, ERROR_DAMAGED, "it is damaged at line %zu, column %zu: %s. Copy or save it again", number,
                  (size_t)(place - line) + 1, problem);
}

uint32_t json_index_of(struct cursor value, size_t limit)
{
    double number = json_number_of(value);
    return number >= 0 && number < (double)MIN(limit, NONE) && number == (uint32_t)number ? (uint32_t)number : NONE;
}
