// Drives the builder with no file format.
#include "unit.h"

#include "builder/builder.h"
#include "formats/perf/stack.h"
#include "formats/reader.h"

struct fixture {
    struct profile profile;
    struct load_options options;
    struct tasks tasks;
    struct search_context search;
    struct module_map map;
    struct builder builder;
    uint16_t event;
};

static void set_up(struct fixture *fixture, const char *unit, bool keeps_inputs)
{
    *fixture = (struct fixture){.options = {.jobs = 2, .inlined = true, .keeps_inputs = keeps_inputs},
                                .search.options = &fixture->options.search};
    profile_init(&fixture->profile);
    fixture->profile.unit = unit_parse(&fixture->profile.strings, unit);
    fixture->event = (uint16_t)profile_event(&fixture->profile, "test", 0, EVENT_OTHER);
    module_map_init(&fixture->map, &fixture->tasks, &fixture->search, &(struct build_id){0}, false);
    builder_init(&fixture->builder,
                 (struct builder_context){&fixture->profile, &fixture->options, "test", .module_map = &fixture->map});
}

static void close_fixture(void *state)
{
    struct fixture *fixture = state;
    builder_free(&fixture->builder);
    module_map_free(&fixture->map);
}

static struct location named(struct fixture *fixture, const char *name)
{
    struct frame frame = {.name = profile_string(&fixture->profile, name), .module = NONE};
    return frame_builder_add_named(&fixture->builder.frames,
                                   &(uint32_t){table_intern(&fixture->profile.frames, &frame)}, 1);
}

// The locations come outermost first.
static void add(struct fixture *fixture, unsigned job, const struct location *locations, size_t count, uint64_t weight)
{
    struct worker *worker = builder_worker(&fixture->builder, job);
    uint32_t stack = EMPTY_STACK;
    for (size_t i = 0; i < count; i++)
        stack = stack_push(&worker->stacks, stack, resolver_intern(worker_resolver(worker), locations[i]));
    uint32_t thread = worker_named_thread(worker, &(struct thread){.pid = 7, .tid = 8});
    worker_add_stack(worker, stack, thread, fixture->event, (struct amount){weight, 1}, NULL);
}

// Returns the amount of the stack that is written as `leaf<caller<…<`.
static struct amount amount_of(const struct profile *profile, const char *wanted)
{
    for_each (sample, &profile->samples) {
        AUTO_FREE text_buffer text = {0};
        for (uint32_t stack = sample->key.stack; stack; stack = stack_at(&profile->stacks, stack).caller)
            text_format(&text, "%s<", profile_text(profile, profile_top_frame(profile, stack)->name));
        if (equal_strings(text_string(&text), wanted))
            return sample->amount;
    }
    return (struct amount){0};
}

TEST(two_workers_sum_bytes_by_named_frames)
{
    struct fixture fixture;
    set_up(&fixture, "bytes", false);
    struct location root = named(&fixture, "main"), parse = named(&fixture, "parse"), emit = named(&fixture, "emit");
    // The workers meet the locations in different orders, and the second has its own location for one frame.
    add(&fixture, 0, (struct location[]){root, parse}, 2, 4096);
    add(&fixture, 1, (struct location[]){emit}, 1, 1);
    add(&fixture, 1, (struct location[]){root, emit}, 2, 32);
    add(&fixture, 1, (struct location[]){root, named(&fixture, "parse")}, 2, 100);
    builder_finish(&fixture.builder);
    close_fixture(&fixture);

    const struct profile *profile = &fixture.profile;
    assert_int_equal(profile->events.items[fixture.event].unit.kind, UNIT_BYTES);
    assert_int_equal(profile->samples.count, 3);
    assert_int_equal(profile->threads.count, 1);
    assert_int_equal(amount_of(profile, "parse<main<").weight, 4196);
    assert_int_equal(amount_of(profile, "parse<main<").count, 2);
    assert_int_equal(amount_of(profile, "emit<main<").weight, 32);
    assert_int_equal(amount_of(profile, "emit<").weight, 1);
    for_each (sample, &profile->samples)
        assert_int_equal(sample->key.end, STACK_UNVERIFIED);
    profile_free(&fixture.profile);
}

// Adds a sample at the entry point of this test program, under a named frame, and returns the entry's module.
static const struct module *build_with_own_binary(struct fixture *fixture, const char *path)
{
    struct file file;
    struct search_log log = {0};
    assert_true(search_log_open(&log, &file, NULL, path));
    struct elf *elf = elf_open(file, path);
    assert_non_null(elf);
    uint32_t binary = module_map_add_binary(
        &fixture->map, (struct binary_identity){.kind = BINARY_USER, .path = path, .build_id = elf->build_id});
    struct location entry = {elf->entry, binary, LOCATION_BINARY};
    elf_close(elf);
    assert_non_null(binary_code(fixture->map.binaries.items[binary]));
    add(fixture, 1, (struct location[]){named(fixture, "script"), entry}, 2, 5);
    builder_finish(&fixture->builder);
    assert_int_equal(amount_of(&fixture->profile, "_start<script<").weight, 5);
    return &fixture->profile.modules.items[builder_frame_at(&fixture->builder, &entry)->module];
}

TEST(a_binary_stays_open_only_with_keeps_inputs)
{
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    for (int keeps_inputs = 0; keeps_inputs <= 1; keeps_inputs++) {
        struct fixture fixture;
        set_up(&fixture, "samples", keeps_inputs);
        const struct module *module = build_with_own_binary(&fixture, path);
        import_release(&fixture.profile, &fixture.options, &fixture, close_fixture);
        assert_int_equal(module->state, MODULE_FOUND);
        if (keeps_inputs)
            assert_true(elf_bytes_at(module->binary->code, module->binary->code->entry).size > 0);
        else
            assert_null(module->binary);
        profile_free(&fixture.profile);
    }
}

// Returns how a stack ends that has two kernel frames and an empty copy, if a callchain may have `max_stack` entries.
static enum stack_end end_with_limit(uint32_t max_stack)
{
    const uint64_t chain[] = {(uint64_t)PERF_CONTEXT_KERNEL, 0xffffffff81000010, 0xffffffff81000020};
    const uint64_t registers[] = {0x7000, 0x1000}; // sp and ip
    struct perf_event event = {.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER,
                               .user_registers = 3 << 7,
                               .max_stack = max_stack};
    struct recording recording = {.header.events = {&event, 1, 1}};
    struct perf_sample source = {.mode = PERF_RECORD_MISC_KERNEL,
                                 .ip = chain[1],
                                 .callchain = cursor_over((struct bytes){(const uint8_t *)chain, sizeof chain}, false),
                                 .registers =
                                     cursor_over((struct bytes){(const uint8_t *)registers, sizeof registers}, false)};
    struct stack_sample sample;
    perf_stack_read(&(struct perf_stack_reader){.recording = &recording}, &source, 0, &sample);
    struct fixture fixture;
    set_up(&fixture, "samples", false);
    enum stack_end end = walker_walk(&builder_worker(&fixture.builder, 0)->walker, &sample)->end;
    close_fixture(&fixture);
    profile_free(&fixture.profile);
    return end;
}

TEST(a_full_kernel_chain_is_too_deep_whatever_the_copy_shows)
{
    assert_int_equal(end_with_limit(2), STACK_TOO_DEEP);
    assert_int_equal(end_with_limit(3), STACK_BROKEN_UNWIND);
}

SUITE(builder_tests)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_workers_sum_bytes_by_named_frames),
        cmocka_unit_test(a_binary_stays_open_only_with_keeps_inputs),
        cmocka_unit_test(a_full_kernel_chain_is_too_deep_whatever_the_copy_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
