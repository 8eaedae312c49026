// Parses and evaluates the arguments of a tracepoint's print format: C expressions over its fields, with the kernel's
// most used helpers.
#pragma once

#include "formats/perf/tracepoints.h"

// An expression is a number in `nodes`. A zeroed set is empty.
struct trace_expressions {
    VECTOR(struct trace_node) nodes;
    struct arena arena;
};

// Parses one argument, and leaves `source` at the comma or the end that follows it. Gives NONE for what needs more of C
// or of the kernel than we have.
uint32_t trace_expression_parse(struct trace_expressions *expressions, const struct tracepoint *tracepoint,
                                const char **source);

// Whether the expression gives text. Only then may trace_expression_text() be called for it.
bool trace_expression_is_text(const struct trace_expressions *expressions, uint32_t expression);

// These evaluate an expression on a sample's raw data. A field that the data lacks is 0 or empty.
uint64_t trace_expression_number(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw);
void trace_expression_text(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw,
                           text_buffer *text);

void trace_expressions_free(struct trace_expressions *expressions);
