// Each fast way against a plain one.
#include "unit.h"

#include "base/lines.h"
#include "base/parallel.h"
#include "base/range_map.h"
#include "base/sort.h"
#include "unwind/compact_rule.h"
#include "unwind/step.h"

#include <ctype.h>
#include <time.h>

struct numbered {
    uint64_t number, first_place, padding;
};

static int compare_numbered(const void *first, const void *second)
{
    const struct numbered *a = first, *b = second;
    return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->first_place, b->first_place);
}

TEST(sorting_by_number_equals_a_stable_qsort)
{
    enum { MOST = 300 };
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct numbered items[MOST], expected[MOST];
        size_t count = next_random(&seed) % (round % 2 ? MOST : 5);
        uint64_t shared = next_random(&seed), varying = UINT64_MAX;
        for (int i = 0; i < round % 7; i++)
            varying &= next_random(&seed);
        for (size_t i = 0; i < count; i++)
            items[i] = expected[i] = (struct numbered){shared ^ (next_random(&seed) & varying), i, ~i};
        qsort(expected, count, sizeof *expected, compare_numbered);
        sort_by_number(items, count, sizeof *items);
        assert_memory_equal(items, expected, count * sizeof *items);
    }
}

TEST(a_binary_search_counts_as_a_loop_does)
{
    uint64_t numbers[40] = {0}, seed = 2;
    for (size_t count = 0; count < COUNT_OF(numbers); count++) {
        for (uint64_t key = 0; key <= 2 * count + 1; key++) {
            size_t below = 0;
            for (size_t i = 0; i < count; i++)
                below += numbers[i] < key;
            assert_int_equal(count_below(numbers, count, sizeof *numbers, key), below);
        }
        numbers[count] = (count ? numbers[count - 1] : 0) + next_random(&seed) % 3;
    }
}

static void check_hex_field(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && isxdigit((unsigned char)text[length]))
        length++;
    bool is_valid = length >= 1 && length <= 16 && length < size && is_blank((uint8_t)text[length]);
    uint8_t *exact = memcpy(allocate(size, 1), text, size); // so that a sanitizer sees a read past the end
    struct cursor line = cursor_over((struct bytes){exact, size}, false);
    uint64_t value = read_hex_field(&line);
    assert_int_equal(!line.failed, is_valid);
    if (is_valid)
        assert_int_equal(value, strtoull(text, NULL, 16));
    free(exact);
}

TEST(a_hex_field_equals_strtoull_with_any_byte_at_any_place)
{
    uint64_t seed = 3;
    for (size_t length = 1; length <= 25; length++) {
        for (size_t place = 0; place < length; place++) {
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                char text[32] = {0};
                for (size_t i = 0; i < length; i++)
                    text[i] = "0123456789abcdef"[next_random(&seed) % 16];
                text[place] = (char)byte;
                text[length] = ' ';
                if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x')
                    continue;
                check_hex_field(text, length);
                check_hex_field(text, length + 1);
            }
        }
    }
}

TEST(a_flat_range_map_equals_an_array)
{
    enum { SPACE = 200 };
    uint32_t expected[SPACE + 1], version = EMPTY_RANGE_MAP;
    memset(expected, 0xff, sizeof expected);
    struct range_maps maps = {0};
    uint64_t seed = 4;
    for (uint32_t i = 0; i < 300; i++) {
        flat_range_map flat = {0};
        range_map_flatten(&maps, version, &flat);
        for (uint64_t address = 0; address <= SPACE; address++)
            assert_int_equal(flat_range_map_find(&flat, address), expected[address]);
        assert_int_equal(flat_range_map_find(&flat, UINT64_MAX), NONE);
        vector_free(&flat);
        uint64_t start = next_random(&seed) % SPACE, size = next_random(&seed) % 12;
        struct range range = {start, MIN(start + size, SPACE), i % 10 ? i : NONE};
        version = range_map_set(&maps, version, range);
        for (uint64_t address = range.start; address < range.end; address++)
            expected[address] = range.value;
    }
    range_maps_free(&maps);
}

TEST(a_shared_tail_ends_at_the_last_difference)
{
    enum { SIZE = 104 };
    for (size_t item_size = 1; item_size <= 8; item_size *= 2) {
        for (size_t differing = 0; differing < SIZE; differing++) {
            uint8_t a[SIZE], b[SIZE];
            for (size_t i = 0; i < SIZE; i++)
                a[i] = b[i] = (uint8_t)i;
            b[differing]++;
            size_t shared = (SIZE - 1 - differing) / item_size;
            for (size_t most = 0; most <= SIZE / item_size; most++)
                assert_int_equal(count_shared_tail(a + SIZE, b + SIZE, most, item_size), MIN(shared, most));
        }
    }
}

struct queue {
    struct ordered_section turns;
    size_t order[500], count;
};

static void join_queue(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct queue *queue = context;
    if (index % 50 == 0) // lets later ones get ahead
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    ordered_section_begin(&queue->turns, index);
    queue->order[queue->count++] = index;
    ordered_section_end(&queue->turns);
}

TEST(an_ordered_section_is_entered_in_order)
{
    for (unsigned jobs = 1; jobs <= 7; jobs += 3) {
        struct queue queue = {0};
        parallel_for(jobs, COUNT_OF(queue.order), join_queue, &queue);
        for (size_t i = 0; i < COUNT_OF(queue.order); i++)
            assert_int_equal(queue.order[i], i);
    }
}

enum { STACK_ADDRESS = 0x7000, STACK_WORDS = 16, CALLEE_SAVED = 3 };

static bool rarely(uint64_t *seed)
{
    return next_random(seed) % 12 == 0;
}

// Some are outside the copy.
static uint64_t random_stack_address(uint64_t *seed)
{
    return STACK_ADDRESS + 8 * (next_random(seed) % (STACK_WORDS + 4)) - 16;
}

// Mostly as compilers write them.
static struct unwind_rule random_rule(const struct architecture *architecture, struct register_rule *saved,
                                      uint64_t *seed)
{
    uint8_t link = architecture->link_register;
    struct unwind_rule rule = {
        .kind = rarely(seed) ? RULE_FRAME_POINTER : RULE_CFI,
        .return_register = link == NO_REGISTER ? architecture->program_counter : link,
        .is_signal_frame = rarely(seed),
        .cfa = {.kind = REGISTER_RULE_IS_OFFSET, .offset = 8 * (int32_t)(next_random(seed) % 12) - 8},
        .saved = saved,
    };
    rule.cfa.number = next_random(seed) % 2 ? architecture->stack_pointer : architecture->frame_pointer;
    if (rarely(seed))
        rule.cfa.number = CALLEE_SAVED;
    const uint8_t numbers[] = {rule.return_register, architecture->frame_pointer, CALLEE_SAVED,
                               architecture->stack_pointer};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == architecture->stack_pointer ? !rarely(seed) : next_random(seed) % 4 == 0)
            continue;
        struct register_rule *register_rule = &saved[rule.saved_count++];
        *register_rule = (struct register_rule){.offset = -8 * (int32_t)(next_random(seed) % 6), .number = numbers[i]};
        register_rule->offset += rarely(seed) ? 4 : 0;
        register_rule->kind = rarely(seed) ? REGISTER_RULE_IS_OFFSET : REGISTER_RULE_AT_OFFSET;
    }
    return rule;
}

static void check_shortcuts(const struct architecture *architecture, uint64_t seed)
{
    size_t taken = 0;
    for (int round = 0; round < 50000; round++) {
        uint64_t stack[STACK_WORDS];
        for (size_t i = 0; i < STACK_WORDS; i++)
            stack[i] = rarely(&seed) ? 0 : next_random(&seed);
        struct unwind_state slow = {
            .architecture = architecture,
            .is_exact = round % 2,
            .stack = cursor_over((struct bytes){(const uint8_t *)stack, sizeof stack}, false),
            .stack_address = STACK_ADDRESS,
        };
        for (unsigned number = 0; number < REGISTER_COUNT; number++)
            unwind_set_register(&slow, number, random_stack_address(&seed));
        struct unwind_state fast = slow;
        struct register_rule saved[4];
        struct unwind_rule rule = random_rule(architecture, saved, &seed);
        struct compact_frame before, frame;
        assert_true(compact_frame_of(&fast, &before));
        frame = before;
        if (!compact_rule_step(&fast, compact_rule_of(architecture, &rule), &frame)) {
            assert_memory_equal(&frame, &before, sizeof frame);
            continue;
        }
        taken++;
        compact_frame_expand(&fast, frame);
        assert_int_equal(unwind_step(&slow, &rule), STEP_TAKEN);
        assert_int_equal(unwind_lookup_address(&fast), unwind_lookup_address(&slow));
        assert_int_equal(fast.known & ~slow.known, 0);
        for (unsigned number = 0; number < REGISTER_COUNT; number++)
            if (fast.known >> number & 1)
                assert_int_equal(fast.registers[number], slow.registers[number]);
    }
    assert_true(taken > 1000);
}

TEST(a_compact_rule_leads_where_a_step_does)
{
    check_shortcuts(&x86_64_architecture, 5);
    check_shortcuts(&aarch64_architecture, 6);
}

SUITE(run_fast_path_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_by_number_equals_a_stable_qsort),
        cmocka_unit_test(a_binary_search_counts_as_a_loop_does),
        cmocka_unit_test(a_hex_field_equals_strtoull_with_any_byte_at_any_place),
        cmocka_unit_test(a_flat_range_map_equals_an_array),
        cmocka_unit_test(a_shared_tail_ends_at_the_last_difference),
        cmocka_unit_test(an_ordered_section_is_entered_in_order),
        cmocka_unit_test(a_compact_rule_leads_where_a_step_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
