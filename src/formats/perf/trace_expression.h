// The arguments of a tracepoint's print format: C expressions over its fields, and the kernel's most used helpers.
#pragma once

#include "base/text.h"
#include "formats/perf/tracepoints.h"

// An expression is a number in `nodes`. A zeroed one is empty.
struct trace_expressions {
    VECTOR(struct trace_node) nodes;
    struct arena arena;
};

// Parses one argument, and leaves `source` at the comma or the end that follows it. Gives NONE for what needs more of C
// or of the kernel than we have.
uint32_t trace_expression_parse(struct trace_expressions *expressions, const struct tracepoint *tracepoint,
                                const char **source);

bool trace_expression_is_text(const struct trace_expressions *expressions, uint32_t expression);
uint64_t trace_expression_number(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw);
void trace_expression_text(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw,
                           text_buffer *text);

void trace_expressions_free(struct trace_expressions *expressions);
