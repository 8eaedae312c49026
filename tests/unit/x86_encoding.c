#include "unit.h"

#include "object/x86_decoder.h"

#include <stdlib.h>

// Random bytes reach the rare opcodes too. We may refuse an instruction, but never give it another length than Zydis.
TEST(lengths_and_calls_are_those_of_zydis)
{
    enum { DRAWS = 300000 };
    struct error error;
    struct x86_decoder *decoder = x86_decoder_open("this test", &error);
    if (!decoder)
        skip();
    uint64_t seed = 1;
    size_t valid = 0, split = 0;
    for (size_t draw = 0; draw < DRAWS; draw++) {
        uint64_t words[] = {next_random(&seed), next_random(&seed)};
        struct bytes code = {(const uint8_t *)words, sizeof words};
        struct x86_instruction truth = x86_decode(decoder, code, 0, true);
        struct x86_encoding ours;
        valid += truth.length > 0;
        if (!truth.length || !x86_split(cursor_over(code, false), &ours))
            continue;
        split++;
        if (ours.length != truth.length)
            print_error("the code starts with %016lx\n", __builtin_bswap64(words[0]));
        assert_int_equal(ours.length, truth.length);
        bool is_call = truth.flow == X86_CALL || truth.flow == X86_INDIRECT_CALL;
        assert_int_equal(x86_is_call(&ours), is_call);
        assert_true(!is_call || ours.length > X86_LONGEST_CALL || x86_has_call_before(code, ours.length));
    }
    free(decoder);
    assert_in_range(split, valid * 8 / 10, valid);
}

SUITE(run_x86_encoding_tests)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lengths_and_calls_are_those_of_zydis)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
