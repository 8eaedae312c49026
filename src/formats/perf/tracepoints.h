// The layout of tracepoints' raw data, from the formats that the kernel prints and a recording keeps.
#pragma once

#include "base/arena.h"
#include "base/byte_buffer.h"
#include "base/table.h"

enum { MAX_TRACE_FIELDS = 256 };

struct trace_field {
    const char *name;
    enum { FIELD_NUMBER, FIELD_STRING, FIELD_ARRAY } kind;
    enum {
        PLACE_FIXED,
        PLACE_ABSOLUTE, // the field holds the size and offset of its contents
        PLACE_RELATIVE, // likewise, counted from the field's end
        PLACE_REST,     // from its offset to the end of the data
    } place;
    uint32_t offset, size;
    uint32_t item_size; // 1, 2, 4 or 8
    bool is_signed;
    bool is_address; // or an unsigned long, which mostly is one
};

struct tracepoint {
    uint64_t id;      // the `config` of its events
    const char *name; // "sched:sched_switch"
    VECTOR(struct trace_field) fields;
    const char *print_format; // a format string and its arguments, in C; or ""
};

// A zeroed one is empty.
struct tracepoints {
    TABLE(struct tracepoint) all;
    struct arena arena;
};

// Adds the formats in perf's tracing data, as far as they are whole.
void tracepoints_read(struct tracepoints *tracepoints, struct bytes tracing_data);
void tracepoints_free(struct tracepoints *tracepoints);

// Writing tracing data: the head, each of `count` formats, and the end. `name` is SYSTEM:EVENT.
void put_tracing_head(byte_buffer *data, const char *header_page, const char *header_event, size_t count);
void put_tracing_format(byte_buffer *data, const char *name, const char *format);
void put_tracing_end(byte_buffer *data);

// NULL if it has no such field.
const struct trace_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name);

// The field's bytes within a sample's raw data. The cursor has failed if they are not there, or the field is NULL.
struct cursor trace_field_contents(const struct trace_field *field, struct cursor raw);

// Takes the next item off the contents, with its sign extended.
uint64_t trace_field_item(const struct trace_field *field, struct cursor *contents);

// `otherwise` if it is not there.
uint64_t trace_field_number(const struct trace_field *field, struct cursor raw, uint64_t otherwise);

// Up to its first zero, and not terminated.
struct bytes trace_field_string(const struct trace_field *field, struct cursor raw);
