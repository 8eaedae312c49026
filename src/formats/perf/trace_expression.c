#include "formats/perf/trace_expression.h"

#include <inttypes.h>

// These bound the recursion of parsing and of evaluating.
enum { MAX_NESTING = 100, MAX_NODES = 2000 };

// clang-format off
enum node_kind {
    OR_ELSE, AND_ALSO, EQUAL, UNEQUAL, LEFT_SHIFT, RIGHT_SHIFT, AT_MOST, AT_LEAST, LESS, GREATER,
    OR, XOR, AND, PLUS, MINUS, TIMES, QUOTIENT, REMAINDER,
    NUMBER, STRING, FIELD, CHOICE, FLAGS, SYMBOLIC, LABEL,
};

// By kind. A sign comes before those that it starts with.
static const struct {
    const char *sign;
    int precedence;
} operators[] = {
    {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<<", 8}, {">>", 8}, {"<=", 7}, {">=", 7}, {"<", 7}, {">", 7},
    {"|", 3}, {"^", 4}, {"&", 5}, {"+", 9}, {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10},
};
// clang-format on

// FLAGS and SYMBOLIC name the value of their first operand by the LABELs that follow their node, `number` of them.
struct trace_node {
    enum node_kind kind;
    uint32_t operands[3];
    uint64_t number; // of a FIELD, the index of its item
    const char *text;
    const struct trace_field *field;
};

struct parser {
    struct trace_expressions *expressions;
    const struct tracepoint *tracepoint;
    const char *next;
    unsigned nesting;
    bool failed;
};

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static uint64_t apply(enum node_kind kind, uint64_t a, uint64_t b)
{
    switch (kind) {
        // clang-format off
    case OR_ELSE: return a || b;
    case AND_ALSO: return a && b;
    case EQUAL: return a == b;
    case UNEQUAL: return a != b;
    case LEFT_SHIFT: return a << b % 64;
    case RIGHT_SHIFT: return a >> b % 64;
    case AT_MOST: return (int64_t)a <= (int64_t)b;
    case AT_LEAST: return (int64_t)a >= (int64_t)b;
    case LESS: return (int64_t)a < (int64_t)b;
    case GREATER: return (int64_t)a > (int64_t)b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case AND: return a & b;
    case PLUS: return a + b;
    case MINUS: return a - b;
    case TIMES: return a * b;
    case QUOTIENT: return b ? a / b : 0;
    default: return b ? a % b : 0;
        // clang-format on
    }
}

static uint32_t add_node(struct parser *parser, struct trace_node node)
{
    vector_push(&parser->expressions->nodes, node);
    parser->failed |= parser->expressions->nodes.count > MAX_NODES;
    return (uint32_t)parser->expressions->nodes.count - 1;
}

static uint32_t add_number(struct parser *parser, uint64_t number)
{
    return add_node(parser, (struct trace_node){.kind = NUMBER, .number = number});
}

// Macros leave long sums of constants, which are worked out here and not for each event.
static uint32_t add_operation(struct parser *parser, enum node_kind kind, uint32_t left, uint32_t right)
{
    struct trace_node *nodes = parser->expressions->nodes.items;
    if (nodes[left].kind != NUMBER || nodes[right].kind != NUMBER || right != left + 1)
        return add_node(parser, (struct trace_node){.kind = kind, .operands = {left, right}});
    nodes[left].number = apply(kind, nodes[left].number, nodes[right].number);
    parser->expressions->nodes.count = right;
    return left;
}

static bool sees(struct parser *parser, const char *token)
{
    parser->next += strspn(parser->next, " \t");
    return !parser->failed && starts_with(parser->next, token);
}

static bool takes(struct parser *parser, const char *token)
{
    bool seen = sees(parser, token);
    parser->next += seen ? strlen(token) : 0;
    return seen;
}

static void expect(struct parser *parser, const char *token)
{
    parser->failed |= !takes(parser, token);
}

static const char *parse_string(struct parser *parser)
{
    AUTO_FREE text_buffer text = {0};
    while (takes(parser, "\"")) {
        for (; *parser->next && *parser->next != '"'; parser->next++) {
            bool escaped = *parser->next == '\\' && parser->next[1];
            parser->next += escaped;
            text_append(&text, escaped && strchr("nt", *parser->next) ? " " : parser->next, 1);
        }
        expect(parser, "\"");
    }
    return arena_copy_string(&parser->expressions->arena, text_string(&text));
}

// NOLINTBEGIN(misc-no-recursion)
static uint32_t parse_choice(struct parser *parser);

static uint64_t parse_constant(struct parser *parser)
{
    uint32_t constant = parse_choice(parser);
    const struct trace_node *node = &parser->expressions->nodes.items[constant];
    parser->failed |= node->kind != NUMBER;
    parser->expressions->nodes.count = constant;
    return node->number;
}

static uint32_t parse_field(struct parser *parser)
{
    size_t length = strspn(parser->next, WORD_CHARACTERS);
    struct trace_node node = {
        .kind = FIELD,
        .field = tracepoint_field(parser->tracepoint, arena_copy(&parser->expressions->arena, parser->next, length))};
    parser->next += length;
    if (takes(parser, "[")) {
        node.number = parse_constant(parser) % UINT16_MAX;
        expect(parser, "]");
    }
    parser->failed |= !node.field;
    return add_node(parser, node);
}

// (value, [delimiter,] { 1, "name" }, …
static uint32_t parse_labels(struct parser *parser, enum node_kind kind)
{
    struct trace_node node = {.kind = kind, .operands = {parse_choice(parser)}};
    if (kind == FLAGS && takes(parser, ","))
        node.text = parse_string(parser);
    parser->failed |= kind == FLAGS && !node.text;
    uint32_t head = add_node(parser, node);
    while (takes(parser, ",") && takes(parser, "{")) {
        struct trace_node label = {.kind = LABEL, .number = parse_constant(parser)};
        expect(parser, ",");
        if (sees(parser, "\"")) {
            label.text = parse_string(parser);
            add_node(parser, label);
            parser->expressions->nodes.items[head].number++;
        } else {
            parse_constant(parser); // NULL, at the end of the list
        }
        expect(parser, "}");
    }
    return head;
}

// Only words and stars stand in a cast. Its effect is left to the conversion that prints the value.
static bool takes_cast(struct parser *parser)
{
    if (!sees(parser, "(") || strchr("0123456789 ", parser->next[1]))
        return false;
    const char *end = parser->next + 1 + strspn(parser->next + 1, WORD_CHARACTERS " *");
    bool is_cast = *end == ')';
    parser->next = is_cast ? end + 1 : parser->next;
    return is_cast;
}

static uint32_t parse_call_or_group(struct parser *parser)
{
    uint32_t node;
    if (takes(parser, "__get_str(") || takes(parser, "__get_rel_str(")) {
        node = parse_field(parser);
    } else if (takes(parser, "__print_flags(") || takes(parser, "__print_flags_u64(")) {
        node = parse_labels(parser, FLAGS);
    } else if (takes(parser, "__print_symbolic(") || takes(parser, "__print_symbolic_u64(")) {
        node = parse_labels(parser, SYMBOLIC);
    } else {
        expect(parser, "(");
        node = parse_choice(parser);
    }
    expect(parser, ")");
    return node;
}

static uint32_t parse_operand(struct parser *parser)
{
    if ((parser->failed |= ++parser->nesting > MAX_NESTING))
        return add_number(parser, 0);
    uint32_t node;
    while (!sees(parser, "(REC)") && takes_cast(parser))
        continue;
    if (takes(parser, "REC->") || takes(parser, "(REC)->")) {
        node = parse_field(parser);
    } else if (sees(parser, "\"")) {
        node = add_node(parser, (struct trace_node){.kind = STRING, .text = parse_string(parser)});
    } else if (*parser->next && strchr("-~!", *parser->next)) {
        char sign = *parser->next++;
        uint32_t left = add_number(parser, sign == '~' ? UINT64_MAX : 0);
        node = add_operation(parser, sign == '-' ? MINUS : sign == '~' ? XOR : EQUAL, left, parse_operand(parser));
    } else if (*parser->next >= '0' && *parser->next <= '9') {
        char *end;
        node = add_number(parser, strtoull(parser->next, &end, 0));
        parser->next = end + strspn(end, "uUlL");
    } else if (*parser->next == '\'' && parser->next[1] && parser->next[2] == '\'') {
        node = add_number(parser, (uint8_t)parser->next[1]);
        parser->next += 3;
    } else {
        node = parse_call_or_group(parser);
    }
    parser->nesting--;
    return node;
}

static uint32_t parse_operations(struct parser *parser, int least_precedence)
{
    uint32_t left = parse_operand(parser);
    for (;;) {
        size_t kind = 0;
        while (kind < COUNT_OF(operators) && !sees(parser, operators[kind].sign))
            kind++;
        if (kind == COUNT_OF(operators) || operators[kind].precedence < least_precedence)
            return left;
        expect(parser, operators[kind].sign);
        left =
            add_operation(parser, (enum node_kind)kind, left, parse_operations(parser, operators[kind].precedence + 1));
    }
}

static uint32_t parse_choice(struct parser *parser)
{
    struct trace_node node = {.kind = CHOICE, .operands = {parse_operations(parser, 0)}};
    if (!takes(parser, "?"))
        return node.operands[0];
    parser->nesting++;
    node.operands[1] = parse_choice(parser);
    expect(parser, ":");
    node.operands[2] = parse_choice(parser);
    parser->nesting--;
    return add_node(parser, node);
}

uint32_t trace_expression_parse(struct trace_expressions *expressions, const struct tracepoint *tracepoint,
                                const char **source)
{
    struct parser parser = {expressions, tracepoint, *source, 0, false};
    uint32_t expression = parse_choice(&parser);
    bool ended = sees(&parser, ",") || !*parser.next;
    *source = parser.next;
    return ended && !parser.failed ? expression : NONE;
}

bool trace_expression_is_text(const struct trace_expressions *expressions, uint32_t expression)
{
    const struct trace_node *node = &expressions->nodes.items[expression];
    if (node->kind == CHOICE)
        return trace_expression_is_text(expressions, node->operands[1]) &&
               trace_expression_is_text(expressions, node->operands[2]);
    return node->kind == FIELD ? node->field->kind != FIELD_NUMBER
                               : node->kind == STRING || node->kind == FLAGS || node->kind == SYMBOLIC;
}

static uint32_t chosen_by(const struct trace_expressions *expressions, const struct trace_node *node, struct cursor raw)
{
    return node->operands[trace_expression_number(expressions, node->operands[0], raw) ? 1 : 2];
}

uint64_t trace_expression_number(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw)
{
    const struct trace_node *node = &expressions->nodes.items[expression];
    if (node->kind < NUMBER)
        return apply(node->kind, trace_expression_number(expressions, node->operands[0], raw),
                     trace_expression_number(expressions, node->operands[1], raw));
    if (node->kind == CHOICE)
        return trace_expression_number(expressions, chosen_by(expressions, node, raw), raw);
    if (node->kind != FIELD)
        return node->number;
    struct cursor contents = trace_field_contents(node->field, raw);
    cursor_skip(&contents, node->number * node->field->item_size);
    return trace_field_item(node->field, &contents);
}
// NOLINTEND(misc-no-recursion)

// What no label names is added in hexadecimal.
static void add_labels(const struct trace_node *node, uint64_t value, text_buffer *text)
{
    const char *delimiter = "";
    for (const struct trace_node *label = node + 1; label <= node + node->number; label++) {
        bool names_all = label->number == value && (value || !*delimiter);
        if (!names_all && (node->kind == SYMBOLIC || !label->number || label->number & ~value))
            continue;
        text_add(text, delimiter);
        text_add(text, label->text);
        if (names_all)
            return;
        value &= ~label->number;
        delimiter = node->text;
    }
    if (value || node->kind == SYMBOLIC)
        text_format(text, "%s0x%" PRIx64, delimiter, value);
}

void trace_expression_text(const struct trace_expressions *expressions, uint32_t expression, struct cursor raw,
                           text_buffer *text)
{
    const struct trace_node *node = &expressions->nodes.items[expression];
    while (node->kind == CHOICE)
        node = &expressions->nodes.items[chosen_by(expressions, node, raw)];
    if (node->kind == STRING) {
        text_add(text, node->text);
    } else if (node->kind == FIELD) {
        trace_field_add_text(node->field, raw, text);
    } else {
        add_labels(node, trace_expression_number(expressions, node->operands[0], raw), text);
    }
}

void trace_expressions_free(struct trace_expressions *expressions)
{
    vector_free(&expressions->nodes);
    arena_free(&expressions->arena);
}
