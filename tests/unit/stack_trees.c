// The trees that take a short cut, against plain ones.
#include "unit.h"

#include "base/parallel.h"
#include "profile/shared_tree.h"
#include "render/flame_layout.h"

enum { WRITERS = 4, PATHS = 20000, MOST_DEPTH = 12, FRAMES = 5 };

struct race {
    struct shared_tree shared;
    uint32_t stacks[WRITERS][PATHS];
};

static size_t make_path(size_t number, uint32_t *frames)
{
    uint64_t seed = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    size_t depth = 1 + next_random(&seed) % MOST_DEPTH;
    for (size_t i = 0; i < depth; i++)
        frames[i] = (uint32_t)(next_random(&seed) % FRAMES);
    return depth;
}

static uint32_t push_path(struct stack_tree *tree, size_t number)
{
    uint32_t frames[MOST_DEPTH], stack = EMPTY_STACK;
    for (size_t i = 0, depth = make_path(number, frames); i < depth; i++)
        stack = stack_push(tree, stack, frames[i]);
    return stack;
}

// Pairs of writers add the same paths in the same order, so that they collide.
static void write_paths(void *context, size_t index, unsigned job)
{
    (void)job;
    struct race *race = context;
    struct tree_writer writer = {.shared = &race->shared};
    tree_writer_enter(&writer);
    for (size_t turn = 0; turn < PATHS; turn++) {
        size_t number = index < 2 ? turn : PATHS - 1 - turn;
        uint32_t frames[MOST_DEPTH], stack = EMPTY_STACK;
        for (size_t i = 0, depth = make_path(number, frames); i < depth; i++)
            stack = tree_writer_push(&writer, stack, frames[i]);
        race->stacks[index][number] = stack;
    }
    tree_writer_leave(&writer);
}

static void check_race(size_t earlier_paths)
{
    struct stack_tree tree, plain;
    stack_tree_init(&tree);
    stack_tree_init(&plain);
    for (size_t number = 0; number < earlier_paths; number++)
        push_path(&tree, number);
    AUTO_FREE struct race *race = allocate(1, sizeof *race);
    shared_tree_begin(&race->shared, &tree, WRITERS);
    parallel_for(WRITERS, WRITERS, write_paths, race);
    shared_tree_end(&race->shared);
    size_t count = tree.nodes.count;
    for (size_t number = 0; number < PATHS; number++) {
        uint32_t stack = push_path(&tree, number);
        push_path(&plain, number);
        for (size_t writer = 0; writer < WRITERS; writer++)
            assert_int_equal(race->stacks[writer][number], stack);
    }
    assert_int_equal(tree.nodes.count, count);
    assert_in_range(count, plain.nodes.count, (WRITERS + 1) * plain.nodes.count);
    for (uint32_t stack = 1; stack < count; stack++)
        assert_true(stack_at(&tree, stack).caller < stack && stack_at(&tree, stack).frame < FRAMES);
    stack_tree_free(&tree);
    stack_tree_free(&plain);
}

TEST(threads_that_share_a_tree_agree_with_stack_push)
{
    for (size_t earlier_paths = 0; earlier_paths < PATHS; earlier_paths = 3 * earlier_paths + 1)
        check_race(earlier_paths);
}

TEST(a_shared_tree_that_gets_no_stack_stays_empty)
{
    struct stack_tree tree;
    struct shared_tree shared;
    stack_tree_init(&tree);
    shared_tree_begin(&shared, &tree, 1);
    shared_tree_end(&shared);
    assert_int_equal(tree.nodes.count, 1);
    stack_tree_free(&tree);
}

// Several frames have each name, so that stacks merge. A thread has a frame's name too.
static void make_profile(struct profile *profile, uint64_t *seed)
{
    static const char *const names[] = {"a", "b", "c"};
    profile_init(profile);
    size_t frame_count = 3 + next_random(seed) % 6, thread_count = 1 + next_random(seed) % 3;
    for (uint32_t i = 0; i < frame_count; i++)
        table_intern(&profile->frames, (&(struct frame){profile_string(profile, names[i % 3]), NONE, .address = i}));
    for (uint32_t i = 0; i < thread_count; i++) {
        uint32_t name = next_random(seed) % 4 ? profile_string(profile, names[i]) : 0, id = name ? i + 1 : 0;
        table_intern(&profile->threads, (&(struct thread){id, id, name, name}));
    }
    for (size_t i = 0; i < 1000; i++) {
        uint32_t stack = EMPTY_STACK, thread = (uint32_t)(next_random(seed) % profile->threads.count);
        for (size_t depth = next_random(seed) % MOST_DEPTH; depth > 0; depth--) {
            uint64_t choices = next_random(seed) % 4 ? 1 + depth % 2 * 3 : frame_count;
            stack = stack_push(&profile->stacks, stack, (uint32_t)(next_random(seed) % choices % frame_count));
        }
        profile_add_sample(profile, (struct sample){{.stack = stack, thread}, {next_random(seed) % 10, 1}});
    }
}

static const char *label_of(const struct call_tree *tree, const struct flame_box *box)
{
    return box->label == NONE ? "" : string_at(&tree->labels, box->label);
}

TEST(a_coarse_call_tree_gives_the_picture_of_the_whole_one)
{
    uint64_t seed = 7;
    size_t smaller_count = 0;
    for (int round = 0; round < 300; round++) {
        struct profile profile;
        make_profile(&profile, &seed);
        uint64_t resolution = 2 + next_random(&seed) % 60;
        struct label_options options = {.grouping = round % 3 ? GROUP_COMM : GROUP_NONE};
        struct call_tree whole, coarse;
        call_tree_build(&whole, &profile, options, LABELS_WHOLE);
        call_tree_build_coarse(&coarse, &profile, options, resolution);
        smaller_count += coarse.stacks.nodes.count < whole.stacks.nodes.count;
        struct flame_layout expected, found;
        flame_layout_build(&expected, &whole, resolution, SIZE_MAX);
        flame_layout_build(&found, &coarse, resolution, SIZE_MAX);
        assert_int_equal(found.boxes.count, expected.boxes.count);
        for (size_t i = 0; i < found.boxes.count; i++) {
            const struct flame_box *a = &found.boxes.items[i], *b = &expected.boxes.items[i];
            assert_string_equal(label_of(&coarse, a), label_of(&whole, b));
            assert_true(a->depth == b->depth && a->start == b->start && a->undrawn == b->undrawn);
            assert_memory_equal(&a->amount, &b->amount, sizeof a->amount);
        }
        vector_free(&expected.boxes);
        vector_free(&found.boxes);
        call_tree_free(&whole);
        call_tree_free(&coarse);
        profile_free(&profile);
    }
    assert_true(smaller_count > 100);
}

SUITE(run_stack_tree_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_share_a_tree_agree_with_stack_push),
        cmocka_unit_test(a_shared_tree_that_gets_no_stack_stays_empty),
        cmocka_unit_test(a_coarse_call_tree_gives_the_picture_of_the_whole_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
