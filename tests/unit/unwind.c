#include "unit.h"

#include "unwind/expression.h"

enum { STACK_ADDRESS = 0x7000, RSP = 7, RIP = 16 };

static bool evaluate(const char *code, size_t size, uint64_t program_counter, uint64_t *result)
{
    static const uint64_t stack[] = {11, 22};
    struct unwind_state state = {
        .architecture = &x86_64_architecture,
        .registers = {[RSP] = STACK_ADDRESS, [RIP] = program_counter},
        .known = 1 << RSP | 1 << RIP,
        .stack = cursor_over((struct bytes){(const uint8_t *)stack, sizeof stack}, false),
        .stack_address = STACK_ADDRESS,
    };
    return unwind_evaluate(
        &state, &(struct register_rule){.expression = (const uint8_t *)code, .offset = (int32_t)size}, NULL, result);
}

#define EVALUATE(code, program_counter, result) evaluate(code, sizeof(code) - 1, program_counter, result)

TEST(the_expression_for_a_plt_follows_the_push)
{
    // rsp + 8 + ((rip & 15) >= 11) << 3
    static const char code[] = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22";
    uint64_t cfa;
    assert_true(EVALUATE(code, 0x1026, &cfa));
    assert_int_equal(cfa, STACK_ADDRESS + 8);
    assert_true(EVALUATE(code, 0x102b, &cfa));
    assert_int_equal(cfa, STACK_ADDRESS + 16);
}

TEST(expressions_read_only_the_copy_and_always_end)
{
    uint64_t value;
    assert_true(EVALUATE("\x77\x08\x06", 0, &value));
    assert_int_equal(value, 22);
    assert_true(EVALUATE("\x31\x09\xfe\x16\x1c", 0, &value)); // 1, -2, swap, minus
    assert_int_equal(value, -3);
    assert_false(EVALUATE("\x77\x09\x06", 0, &value));     // one byte past the copy
    assert_false(EVALUATE("\x76\x00", 0, &value));         // a register that is not known
    assert_false(EVALUATE("\x2f\xfd\xff", 0, &value));     // jumps to itself
    assert_false(EVALUATE("\x31\x30\x1b", 0, &value));     // divides by zero
    assert_false(EVALUATE("\x31\x2f\xfc\xff", 0, &value)); // pushes for ever
}

// The rule after all of the instructions.
static struct register_rule cfa_after(const char *code, size_t size)
{
    struct frame_description description = {
        .initial_instructions = cursor_over((struct bytes){0}, false),
        .instructions = cursor_over((struct bytes){(const uint8_t *)code, size}, false),
        .return_register = RIP,
    };
    struct arena arena = {0};
    const struct unwind_rule *rule = rule_from_description(&description, 0, &arena);
    assert_non_null(rule);
    struct register_rule cfa = rule->cfa;
    arena_free(&arena);
    return cfa;
}

#define CFA_AFTER(code) cfa_after(code, sizeof(code) - 1)

// The expected rows are those of `readelf -wF`.
TEST(an_expression_for_the_cfa_and_its_offset_leave_each_other_alone)
{
    // def_cfa rsp+16; def_cfa_expression; def_cfa_register rsp
    struct register_rule cfa = CFA_AFTER("\x0c\x07\x10\x0f\x02\x77\x10\x0d\x07");
    assert_int_equal(cfa.kind, REGISTER_RULE_IS_OFFSET);
    assert_int_equal(cfa.number, RSP);
    assert_int_equal(cfa.offset, 16);

    // def_cfa_expression of two bytes; def_cfa_offset 127
    cfa = CFA_AFTER("\x0f\x02\x77\x10\x0e\x7f");
    assert_int_equal(cfa.kind, REGISTER_RULE_IS_EXPRESSION);
    assert_int_equal(cfa.offset, 2);
}

SUITE(run_unwind_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_expression_for_a_plt_follows_the_push),
        cmocka_unit_test(expressions_read_only_the_copy_and_always_end),
        cmocka_unit_test(an_expression_for_the_cfa_and_its_offset_leave_each_other_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
