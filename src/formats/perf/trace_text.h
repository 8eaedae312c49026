// Prints a tracepoint's fields: by its print format where we can follow that, and otherwise as NAME=VALUE.
#pragma once

#include "formats/perf/trace_expression.h"

struct trace_printer {
    const struct tracepoint *tracepoint;
    struct trace_expressions expressions;
    VECTOR(struct trace_piece) pieces; // empty if the format is not followed
    text_buffer format;
};

// Compiles the print format. The tracepoint must outlive the printer. A zeroed printer may be freed.
void trace_printer_init(struct trace_printer *printer, const struct tracepoint *tracepoint);

// Appends the text for one sample's raw data.
void trace_printer_add(const struct trace_printer *printer, struct cursor raw, text_buffer *text);
void trace_printer_free(struct trace_printer *printer);
