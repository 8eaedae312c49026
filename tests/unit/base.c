#include "unit.h"

#include "base/cursor.h"
#include "base/json_writer.h"
#include "base/parallel.h"
#include "base/range_map.h"
#include "base/text.h"
#include "profile/stack_tree.h"

#include <sys/resource.h>

TEST(every_kept_version_of_a_range_map_equals_an_array)
{
    enum { SPACE = 64, VERSIONS = 400 };
    static uint32_t expected[VERSIONS][SPACE];
    uint32_t versions[VERSIONS] = {EMPTY_RANGE_MAP};
    memset(expected[0], 0xff, sizeof expected[0]);
    struct range_maps maps = {0};
    uint64_t seed = 1;
    for (uint32_t i = 1; i < VERSIONS; i++) {
        uint64_t parent = next_random(&seed) % i;
        memcpy(expected[i], expected[parent], sizeof expected[i]);
        versions[i] = versions[parent];
        for (uint32_t change = 0; change < 3; change++) {
            uint64_t start = next_random(&seed) % SPACE, end = start + next_random(&seed) % (SPACE - start + 1);
            versions[i] = range_map_set(&maps, versions[i], (struct range){start, end, 3 * i + change});
            for (uint64_t address = start; address < end; address++)
                expected[i][address] = 3 * i + change;
        }
        range_maps_keep(&maps);
    }
    for (size_t i = 0; i < VERSIONS; i++)
        for (uint64_t address = 0; address < SPACE; address++)
            assert_int_equal(range_map_find(&maps, versions[i], address).value, expected[i][address]);
    range_maps_free(&maps);
}

// Only some reservations make the items and the index fill up at the same insertion.
TEST(a_table_numbers_its_items_in_order_whatever_was_reserved)
{
    for (size_t reserved = 0; reserved < 200; reserved++) {
        TABLE(uint32_t) table = {0};
        table_reserve(&table, reserved);
        for (uint32_t key = 0; key < 400; key++)
            assert_int_equal(table_intern(&table, &key), key);
        table_free(&table);
    }
}

TEST(equal_stacks_and_no_others_get_one_number)
{
    enum { DEPTH = 6, STACKS = 4096 }; // each frame is two bits of the stack's code
    static uint32_t numbers[STACKS];
    struct stack_tree tree;
    stack_tree_init(&tree);
    index_vector frames = {0};
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        uint64_t code = next_random(&seed) % STACKS;
        uint32_t stack = EMPTY_STACK;
        for (int depth = 0; depth < DEPTH; depth++)
            stack = stack_push(&tree, stack, code >> 2 * depth & 3);
        assert_true(!numbers[code] || numbers[code] == stack);
        numbers[code] = stack;
        stack_frames(&tree, stack, &frames);
        assert_int_equal(frames.count, DEPTH);
        for (int depth = 0; depth < DEPTH; depth++)
            assert_int_equal(frames.items[DEPTH - 1 - depth], code >> 2 * depth & 3);
    }
    vector_free(&frames);
    stack_tree_free(&tree);
}

TEST(a_cursor_that_has_failed_stays_so)
{
    struct cursor cursor = cursor_over((struct bytes){(const uint8_t *)"\xe5\x8e\x26\xc0\xbb\x78\x01\x02", 8}, false);
    assert_int_equal(read_uleb(&cursor), 624485);
    assert_int_equal(read_sleb(&cursor), -123456);
    assert_int_equal(read_u32(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(read_u8(&cursor), 0);
    assert_string_equal(read_string(&cursor), "");
    assert_true(read_part(&cursor, 0).failed);
}

TEST(numbers_read_well)
{
    assert_string_equal(with_commas(0).text, "0");
    assert_string_equal(with_commas(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(as_duration(999).text, "999 ns");
    assert_string_equal(as_duration(1000).text, "1.00 µs");
    assert_string_equal(as_duration(9996000).text, "10.0 ms");
    assert_string_equal(as_duration(99960000).text, "100 ms");
    assert_string_equal(as_duration(999600000).text, "1.00 s");
    assert_string_equal(as_duration(12345678900000).text, "12,346 s");
    assert_string_equal(as_percentage(99999, 100000).text, "99.9%");
    assert_string_equal(as_percentage(1, 100000).text, "<0.1%");
}

TEST(only_harmless_characters_are_printable)
{
    text_buffer text = {0};
    text_add_printable(&text, "é\t\033[2J\xff\xc0\xaf\xed\xa0\x80\xc2\x9b→\xe2\x82");
    assert_string_equal(text.items, "é\\x09\\x1b[2J\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xc2\\x9b→\\xe2\\x82");
    vector_free(&text);
}

TEST(the_default_jobs_fit_the_address_space)
{
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, before.rlim_max});
    unsigned jobs = default_jobs();
    setrlimit(RLIMIT_AS, &before);
    assert_int_equal(jobs, 1);
}

TEST(json_has_its_styles_and_one_spelling_of_invalid_bytes)
{
    char text[100] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_string(json_key(json, "a"), "<\xff\"");
    json_string(json_key(json, "b"), NULL);
    json_fixed(json_key(json_new_line(json, 2), "c"), 0.5, 2);
    json_close_on_new_line(json, 0, '}');
    json_end(json);
    fclose(stream);
    assert_string_equal(text, "{\"a\": \"\\u003c\\\\xff\\\"\", \"b\": null,\n  \"c\": 0.50\n}\n");
}

SUITE(run_base_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kept_version_of_a_range_map_equals_an_array),
        cmocka_unit_test(a_table_numbers_its_items_in_order_whatever_was_reserved),
        cmocka_unit_test(equal_stacks_and_no_others_get_one_number),
        cmocka_unit_test(a_cursor_that_has_failed_stays_so),
        cmocka_unit_test(numbers_read_well),
        cmocka_unit_test(the_default_jobs_fit_the_address_space),
        cmocka_unit_test(only_harmless_characters_are_printable),
        cmocka_unit_test(json_has_its_styles_and_one_spelling_of_invalid_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
