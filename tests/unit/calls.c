// The instruction decoder and call timing, used without a trace.
#include "unit.h"

#include "object/x86_decoder.h"
#include "profile/call_timing.h"

TEST(instructions_have_a_length_a_flow_and_a_target)
{
    static const struct {
        uint8_t code[X86_LONGEST_INSTRUCTION];
        size_t size;
        struct x86_instruction expected;
    } cases[] = {
        {{0xb8, 1, 0, 0, 0}, 5, {X86_NO_BRANCH, 5, false, 0}}, // mov $1, %eax
        {{0x48, 0x89, 0xec}, 3, {X86_NO_BRANCH, 3, true, 0}},  // mov %rbp, %rsp
        {{0xeb, 0xfe}, 2, {X86_JUMP, 2, false, 0x1000}},       // to itself
        {{0xe8, 0, 0, 0, 0}, 5, {X86_CALL, 5, false, 0x1005}}, // still a call, although Intel PT does not trace it
        {{0x74, 0x10}, 2, {X86_CONDITIONAL, 2, false, 0x1012}},
        {{0xff, 0xd0}, 2, {X86_INDIRECT_CALL, 2, false, 0}},
        {{0xc2, 8, 0}, 3, {X86_RETURN, 3, false, 0}},
        {{0x0f, 0x05}, 2, {X86_FAR_CALL, 2, false, 0}}, // syscall
        {{0xe8, 0}, 2, {X86_INVALID, 0, false, 0}},     // cut short
    };
    struct error error;
    struct x86_decoder *decoder = x86_decoder_open("this test", &error);
    assert_non_null(decoder);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct x86_instruction found = x86_decode(decoder, (struct bytes){cases[i].code, cases[i].size}, 0x1000, true);
        assert_int_equal(found.flow, cases[i].expected.flow);
        assert_int_equal(found.length, cases[i].expected.length);
        assert_int_equal(found.sets_stack, cases[i].expected.sets_stack);
        assert_int_equal(found.target, cases[i].expected.target);
    }
    free(decoder);
}

TEST(calls_are_counted_timed_and_merged)
{
    call_timing timing = {0}, merged = {0};
    for (uint64_t i = 1000; i > 0; i--) {
        call_timing_enter(&timing, 3);
        call_timing_exit(&timing, 3, i * 1000);
    }
    call_timing_enter(&timing, 5); // and never exits
    assert_int_equal(call_timing_summarize(&timing, 4).calls, 0);
    assert_int_equal(call_timing_summarize(&timing, 99).calls, 0);
    assert_int_equal(call_timing_summarize(&timing, 5).calls, 1);
    assert_int_equal(call_timing_summarize(&timing, 5).finished_calls, 0);

    call_timing_merge(&merged, 0, timing.items[3]);
    call_timing_merge(&merged, 0, timing.items[3]);
    call_timing_merge(&merged, 0, timing.items[5]);
    struct call_summary summary = call_timing_summarize(&merged, 0);
    assert_int_equal(summary.calls, 2001);
    assert_int_equal(summary.finished_calls, 2000);
    assert_int_equal(summary.least, 1000);
    assert_int_equal(summary.most, 1000000);
    assert_in_range(summary.median, 495000, 505000);
    assert_in_range(summary.percentile_99, 980100, 999900);
    call_timing_free(&timing);
    call_timing_free(&merged);
}

SUITE(calls)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_have_a_length_a_flow_and_a_target),
        cmocka_unit_test(calls_are_counted_timed_and_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
