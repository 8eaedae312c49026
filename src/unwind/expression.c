#include "unwind/expression.h"

enum {
    DW_OP_deref = 0x06,
    DW_OP_const1u = 0x08,
    DW_OP_const8s = 0x0f,
    DW_OP_constu = 0x10,
    DW_OP_consts,
    DW_OP_dup,
    DW_OP_drop,
    DW_OP_over,
    DW_OP_pick,
    DW_OP_swap,
    DW_OP_rot,
    DW_OP_abs = 0x19,
    DW_OP_and,
    DW_OP_div,
    DW_OP_minus,
    DW_OP_mod,
    DW_OP_mul,
    DW_OP_neg,
    DW_OP_not,
    DW_OP_or,
    DW_OP_plus,
    DW_OP_plus_uconst,
    DW_OP_shl,
    DW_OP_shr,
    DW_OP_shra,
    DW_OP_xor,
    DW_OP_bra,
    DW_OP_eq,
    DW_OP_ge,
    DW_OP_gt,
    DW_OP_le,
    DW_OP_lt,
    DW_OP_ne,
    DW_OP_skip,
    DW_OP_lit0,
    DW_OP_lit31 = 0x4f,
    DW_OP_breg0 = 0x70,
    DW_OP_breg31 = 0x8f,
    DW_OP_bregx = 0x92,
    DW_OP_deref_size = 0x94,
    DW_OP_nop = 0x96,
};

enum { MAX_DEPTH = 32, MAX_OPERATIONS = 256 };

// Anything that goes wrong fails `code`.
struct evaluator {
    struct unwind_state *state;
    struct bytes expression;
    struct cursor code;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth == MAX_DEPTH)
        cursor_fail(&evaluator->code);
    else
        evaluator->stack[evaluator->depth++] = value;
}

static uint64_t peek(struct evaluator *evaluator, size_t below)
{
    if (below < evaluator->depth)
        return evaluator->stack[evaluator->depth - 1 - below];
    cursor_fail(&evaluator->code);
    return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
    uint64_t value = peek(evaluator, 0);
    evaluator->depth -= evaluator->depth > 0;
    return value;
}

static bool combine(uint8_t opcode, uint64_t a, uint64_t b, uint64_t *result)
{
    int order = COMPARE((int64_t)a, (int64_t)b);
    // clang-format off
    switch (opcode) {
    case DW_OP_and:   *result = a & b; return true;
    case DW_OP_or:    *result = a | b; return true;
    case DW_OP_xor:   *result = a ^ b; return true;
    case DW_OP_plus:  *result = a + b; return true;
    case DW_OP_minus: *result = a - b; return true;
    case DW_OP_mul:   *result = a * b; return true;
    case DW_OP_div:   *result = b == UINT64_MAX ? -a : b ? (uint64_t)((int64_t)a / (int64_t)b) : 0; return b != 0;
    case DW_OP_mod:   *result = b ? a % b : 0; return b != 0;
    case DW_OP_shl:   *result = b < 64 ? a << b : 0; return true;
    case DW_OP_shr:   *result = b < 64 ? a >> b : 0; return true;
    case DW_OP_shra:  *result = (uint64_t)((int64_t)a >> MIN(b, 63)); return true;
    case DW_OP_eq:    *result = order == 0; return true;
    case DW_OP_ne:    *result = order != 0; return true;
    case DW_OP_ge:    *result = order >= 0; return true;
    case DW_OP_gt:    *result = order > 0; return true;
    case DW_OP_le:    *result = order <= 0; return true;
    case DW_OP_lt:    *result = order < 0; return true;
    default:          return false;
    }
    // clang-format on
}

static uint64_t read_constant(struct cursor *code, uint8_t opcode)
{
    size_t size = 1U << (opcode - DW_OP_const1u) / 2;
    uint64_t sign = opcode & 1 ? UINT64_C(1) << (8 * size - 1) : 0;
    return (read_sized(code, size) ^ sign) - sign;
}

static void jump(struct evaluator *evaluator, bool taken)
{
    int64_t distance = (int16_t)read_u16(&evaluator->code);
    if (taken && !evaluator->code.failed) {
        uint64_t target = (uint64_t)(evaluator->code.next - evaluator->expression.data + distance);
        evaluator->code = cursor_at(evaluator->expression, target, evaluator->code.swap);
    }
}

// Moves the top of the stack below the next `count`.
static void sink_top(struct evaluator *evaluator, size_t count)
{
    uint64_t top = peek(evaluator, 0);
    peek(evaluator, count);
    if (evaluator->code.failed)
        return;
    uint64_t *bottom = &evaluator->stack[evaluator->depth - 1 - count];
    memmove(bottom + 1, bottom, count * sizeof *bottom);
    *bottom = top;
}

// For the operations that leave one new value on the stack.
static bool compute(struct evaluator *evaluator, uint8_t opcode, uint64_t *value)
{
    struct cursor *code = &evaluator->code;
    if (opcode == DW_OP_bregx || (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)) {
        uint64_t base = 0;
        bool known = unwind_register(evaluator->state,
                                     opcode == DW_OP_bregx ? read_uleb(code) : opcode - (uint64_t)DW_OP_breg0, &base);
        *value = base + (uint64_t)read_sleb(code);
        return known;
    }
    if (opcode == DW_OP_deref || opcode == DW_OP_deref_size) {
        size_t size = opcode == DW_OP_deref ? evaluator->state->architecture->word_size : read_u8(code);
        return unwind_load(evaluator->state, pop(evaluator), size, value);
    }
    if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
        *value = opcode - (uint64_t)DW_OP_lit0;
    } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        *value = read_constant(code, opcode);
    } else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
        *value = read_leb128(code, opcode == DW_OP_consts);
    } else if (opcode == DW_OP_dup || opcode == DW_OP_over || opcode == DW_OP_pick) {
        *value = peek(evaluator, opcode == DW_OP_pick ? read_u8(code) : opcode == DW_OP_over);
    } else {
        uint64_t top = pop(evaluator);
        if (opcode == DW_OP_plus_uconst)
            *value = top + read_uleb(code);
        else if (opcode == DW_OP_neg || opcode == DW_OP_abs)
            *value = opcode == DW_OP_neg || (int64_t)top < 0 ? -top : top;
        else if (opcode == DW_OP_not)
            *value = ~top;
        else
            return combine(opcode, pop(evaluator), top, value);
    }
    return true;
}

bool unwind_evaluate(struct unwind_state *state, const struct register_rule *register_rule, const uint64_t *cfa,
                     uint64_t *result)
{
    struct evaluator evaluator = {.state = state,
                                  .expression = {register_rule->expression, (size_t)register_rule->offset}};
    evaluator.code = cursor_over(evaluator.expression, state->stack.swap);
    if (cfa)
        push(&evaluator, *cfa);
    for (unsigned operations = 0; cursor_left(&evaluator.code); operations++) {
        uint8_t opcode = read_u8(&evaluator.code);
        uint64_t value = 0;
        if (operations == MAX_OPERATIONS)
            return false;
        if (opcode == DW_OP_skip || opcode == DW_OP_bra)
            jump(&evaluator, opcode == DW_OP_skip || pop(&evaluator));
        else if (opcode == DW_OP_swap || opcode == DW_OP_rot)
            sink_top(&evaluator, opcode == DW_OP_swap ? 1 : 2);
        else if (opcode == DW_OP_drop)
            pop(&evaluator);
        else if (opcode != DW_OP_nop && !compute(&evaluator, opcode, &value))
            return false;
        else if (opcode != DW_OP_nop)
            push(&evaluator, value);
    }
    *result = pop(&evaluator);
    return !evaluator.code.failed;
}
