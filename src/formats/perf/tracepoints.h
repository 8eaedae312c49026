// Reads and writes perf's tracing data, which holds the kernel's format of each tracepoint, and finds the fields in a
// sample's raw data.
#pragma once

#include "base/arena.h"
#include "base/byte_buffer.h"
#include "base/table.h"
#include "base/text.h"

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

// A zeroed set is empty. It owns the tracepoints and their strings.
struct tracepoints {
    TABLE(struct tracepoint) all;
    struct arena arena;
};

// Adds the formats in perf's tracing data, as far as they are whole.
void tracepoints_read(struct tracepoints *tracepoints, struct bytes tracing_data);
void tracepoints_free(struct tracepoints *tracepoints);

// These write tracing data: first the head, then each of `count` formats, then the end. `name` is SYSTEM:EVENT.
void put_tracing_head(byte_buffer *data, const char *header_page, const char *header_event, size_t count);
void put_tracing_format(byte_buffer *data, const char *name, const char *format);
void put_tracing_end(byte_buffer *data);

// Returns the field of this name, or NULL.
const struct trace_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name);

// Returns the field's bytes within a sample's raw data. The cursor has failed if they are not there, or if the field is
// NULL.
struct cursor trace_field_contents(const struct trace_field *field, struct cursor raw);

// Takes the next item off the contents, with its sign extended.
uint64_t trace_field_item(const struct trace_field *field, struct cursor *contents);

// Returns the field's first item, or `otherwise` if the data lacks it.
uint64_t trace_field_number(const struct trace_field *field, struct cursor raw, uint64_t otherwise);

// Appends the field's text, up to its first zero.
void trace_field_add_text(const struct trace_field *field, struct cursor raw, text_buffer *text);
