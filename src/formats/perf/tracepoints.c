#include "formats/perf/tracepoints.h"

#include "base/lines.h"

#include <unistd.h>

#define TRACING_MAGIC "\027\010\104tracing"

// What follows the label, or NULL if the line does not start with it.
static char *after(char *line, const char *label)
{
    return starts_with(line, label) ? line + strlen(label) + strspn(line + strlen(label), " ") : NULL;
}

static uint32_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? (uint32_t)MIN(strtoul(found + strlen(label), NULL, 10), UINT16_MAX) : 0;
}

static bool is_word_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

// For an array whose length is not stated. Any other type is taken as bytes.
static uint32_t size_of_type(const char *type, uint32_t long_size)
{
    if (strstr(type, "64") || strstr(type, "long long"))
        return 8;
    if (strstr(type, "long") || strchr(type, '*'))
        return long_size;
    return strstr(type, "16") || strstr(type, "short") ? 2 : strstr(type, "32") || strstr(type, " int") ? 4 : 1;
}

// The line is like "char comm[16]; offset:8; size:16; signed:0;". It is cut up, and the field points into it.
static bool parse_field(char *line, uint32_t long_size, struct trace_field *field)
{
    char *end = strchr(line, ';');
    if (!end)
        return false;
    *field = (struct trace_field){.offset = number_after(end, "offset:"),
                                  .size = number_after(end, "size:"),
                                  .is_signed = number_after(end, "signed:")};
    *end = 0;
    char *bracket = ends_with(line, "]") ? strrchr(line, '[') : NULL;
    uint32_t length = bracket ? number_after(bracket, "[") : 0;
    if (bracket)
        *bracket = 0;
    char *space = strrchr(line, ' ');
    if (!space || !space[1])
        return false;
    *space = 0;
    const char *type = line;
    field->name = space + 1;
    field->place = starts_with(type, "__data_loc")  ? PLACE_ABSOLUTE
                   : starts_with(type, "__rel_loc") ? PLACE_RELATIVE
                   : field->size                    ? PLACE_FIXED
                                                    : PLACE_REST;
    bool is_array = bracket || field->place != PLACE_FIXED || !is_word_size(field->size);
    bool is_text = strstr(type, "char") && !strstr(type, "unsigned") && !strchr(type, '*');
    field->kind = !is_array ? FIELD_NUMBER : is_text ? FIELD_STRING : FIELD_ARRAY;
    field->item_size = !is_array ? field->size : length ? field->size / length : size_of_type(type, long_size);
    field->item_size = is_word_size(field->item_size) ? field->item_size : 1;
    field->is_address = !field->is_signed && (strchr(type, '*') || strstr(type, "long"));
    return true;
}

static void read_format(struct tracepoints *tracepoints, const char *system, struct bytes text, uint32_t long_size)
{
    struct tracepoint read = {.print_format = ""};
    struct cursor lines = lines_of(text);
    for (struct cursor next; next_line(&lines, &next);) {
        char *line = arena_copy(&tracepoints->arena, next.next, cursor_left(&next)), *value;
        struct trace_field field;
        if ((value = after(line, "name:")) && !read.name)
            read.name = arena_format(&tracepoints->arena, "%.64s:%s", system, value);
        else if ((value = after(line, "ID:")))
            read.id = strtoull(value, NULL, 10);
        else if ((value = after(line, "print fmt:")))
            read.print_format = value;
        else if ((value = after(line, "field:")) && read.fields.count < MAX_TRACE_FIELDS &&
                 parse_field(value, long_size, &field))
            vector_push(&read.fields, field);
    }
    if (read.name && table_find(&tracepoints->all, &read.id) == NONE)
        *table_entry(&tracepoints->all, &read.id) = read;
    else
        vector_free(&read.fields);
}

static void read_system(struct tracepoints *tracepoints, const char *system, struct cursor *data, uint32_t long_size)
{
    for (uint32_t count = read_u32(data); count > 0 && !data->failed; count--)
        read_format(tracepoints, system, read_bytes(data, read_u64(data)), long_size);
}

void tracepoints_read(struct tracepoints *tracepoints, struct bytes tracing_data)
{
    if (!bytes_start_with(tracing_data, TRACING_MAGIC))
        return;
    struct cursor data = cursor_over(tracing_data, false);
    read_string(&data); // and the version
    data.swap = read_u8(&data) != HOST_IS_BIG_ENDIAN;
    uint32_t long_size = read_u8(&data);
    cursor_skip(&data, 4); // page size
    for (int header = 0; header < 2; header++) {
        read_string(&data);
        cursor_skip(&data, read_u64(&data));
    }
    read_system(tracepoints, "ftrace", &data, long_size);
    for (uint32_t count = read_u32(&data); count > 0 && !data.failed; count--)
        read_system(tracepoints, read_string(&data), &data, long_size);
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    for_each (tracepoint, &tracepoints->all)
        vector_free(&tracepoint->fields);
    table_free(&tracepoints->all);
    arena_free(&tracepoints->arena);
}

static void put_text(byte_buffer *data, const char *text)
{
    put_u64(data, strlen(text));
    put_bytes(data, text, strlen(text));
}

void put_tracing_head(byte_buffer *data, const char *header_page, const char *header_event, size_t count)
{
    put_string(data, TRACING_MAGIC "0.6", 1);
    put_bytes(data, (uint8_t[]){HOST_IS_BIG_ENDIAN, sizeof(long)}, 2);
    put_u32(data, (uint32_t)getpagesize());
    put_string(data, "header_page", 1);
    put_text(data, header_page);
    put_string(data, "header_event", 1);
    put_text(data, header_event);
    put_u32(data, 0); // ftrace's own events
    put_u32(data, (uint32_t)count);
}

// As a system with one event.
void put_tracing_format(byte_buffer *data, const char *name, const char *format)
{
    put_bytes(data, name, strcspn(name, ":"));
    put_zeros(data, 1);
    put_u32(data, 1);
    put_text(data, format);
}

void put_tracing_end(byte_buffer *data)
{
    put_zeros(data, 16); // the sizes of kallsyms, printk formats and saved command lines
}

const struct trace_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name)
{
    for_each (field, &tracepoint->fields)
        if (equal_strings(field->name, name))
            return field;
    return NULL;
}

struct cursor trace_field_contents(const struct trace_field *field, struct cursor raw)
{
    struct cursor here = raw;
    if (!field) {
        cursor_fail(&here);
        return here;
    }
    cursor_skip(&here, field->offset);
    if (field->place == PLACE_FIXED || field->place == PLACE_REST)
        return read_part(&here, field->place == PLACE_FIXED ? field->size : cursor_left(&here));
    uint32_t location = read_u32(&here);
    struct cursor *base = field->place == PLACE_RELATIVE || here.failed ? &here : &raw;
    cursor_skip(base, location & UINT16_MAX);
    return read_part(base, location >> 16);
}

uint64_t trace_field_item(const struct trace_field *field, struct cursor *contents)
{
    uint64_t sign = field->is_signed ? UINT64_C(1) << (8 * field->item_size - 1) : 0;
    return (read_sized(contents, field->item_size) ^ sign) - sign;
}

uint64_t trace_field_number(const struct trace_field *field, struct cursor raw, uint64_t otherwise)
{
    struct cursor contents = trace_field_contents(field, raw);
    return field && cursor_left(&contents) ? trace_field_item(field, &contents) : otherwise;
}

void trace_field_add_text(const struct trace_field *field, struct cursor raw, text_buffer *text)
{
    struct cursor contents = trace_field_contents(field, raw);
    text_append(text, (const char *)contents.next, strnlen((const char *)contents.next, cursor_left(&contents)));
}
