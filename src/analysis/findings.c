#include "analysis/findings.h"

#include "analysis/call_site.h"
#include "analysis/cost.h"
#include "analysis/remedies.h"
#include "base/error.h"

enum { NEARLY_LARGEST_STACK_COPY = 64000, STARTUP_FRAMES = 3, MODULES_NAMED = 3 };

struct builder {
    struct findings *findings;
    const struct profile *profile;
    const struct quality *quality;
    struct read_runtimes read;
    bool finds_package; // The search takes too long for a warning.
};

struct blame {
    const struct module *module;
    const char *name;
    uint64_t samples;
};

static void add_finding(struct builder *builder, const char *kind, enum finding_severity severity, uint64_t samples,
                        const char *cause, struct remedy remedy)
{
    if (!samples)
        return;
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, cause);
    cause = arena_copy_string(&builder->findings->arena, printable.items);
    vector_push(&builder->findings->list,
                (struct finding){kind, severity, samples, cause, remedy.advice, remedy.command});
}

// Each frame's module if the frame has no name, else NONE. The C library's start-up code is on every stack, and nobody
// misses its names.
static uint32_t *blame_unnamed_frames(const struct profile *profile)
{
    uint32_t *rows = allocate_nones(profile->frames.count);
    AUTO_FREE uint8_t *depths = allocate(profile->stacks.nodes.count, 1);
    for_each (sample, &profile->samples)
        depths[sample->key.stack] = sample->key.stack != EMPTY_STACK; // marks the leaves, until it is overwritten
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        bool is_leaf = depths[stack];
        depths[stack] = (uint8_t)MIN(depths[node.caller] + 1, STARTUP_FRAMES + 1);
        if (profile->frames.items[node.frame].unnamed && (is_leaf || depths[stack] > STARTUP_FRAMES))
            rows[node.frame] = profile->frames.items[node.frame].module;
    }
    return rows;
}

static void add_naming_finding(struct builder *builder, const struct module *module, enum wasmtime_host host,
                               uint64_t samples)
{
    const struct profile *profile = builder->profile;
    struct arena *arena = &builder->findings->arena;
    const char *path = profile_text(profile, module->key.path), *kind = "missing-file", *problem = "was not found";
    bool found = module->state == MODULE_FOUND;
    if (module->is_runtime) {
        kind = "runtime-names";
        problem = "has frames that could not be read in time, or whose names could not be proven";
    } else if (is_precompiled(profile, module)) {
        kind = "jit-map";
        problem = "has precompiled code that its runtime has not named";
    } else if (module->kind == FRAME_JIT) {
        kind = "jit-map";
        problem = found              ? "does not name all the JIT code"
                  : module->obstacle ? arena_format(arena, "cannot be used (%s), so JIT code has no names",
                                                    profile_text(profile, module->obstacle))
                                     : "was not found, so JIT code has no names";
    } else if (module->kind == FRAME_KERNEL) {
        kind = "kernel-names";
        problem =
            found ? "has code that its symbols do not cover" : "has no names: no symbols of that kernel were found";
    } else if (found) {
        kind = "stripped";
        problem = module->has_symbols ? "has code that its symbols do not cover" : "is stripped";
    } else if (module->state != MODULE_MISSING) {
        kind = module->state == MODULE_REFUSED ? "wrong-file" : "damaged-file";
        problem = module->state == MODULE_REFUSED ? "is no longer the file that was recorded" : "is damaged";
    } else if (module->obstacle) {
        problem = arena_format(arena, "cannot be used: %s", profile_text(profile, module->obstacle));
    }
    bool lacks_file = !found && module->kind == FRAME_USER && !is_precompiled(profile, module);
    add_finding(builder, kind, lacks_file ? FINDING_SEVERE : FINDING_USUAL, samples,
                arena_format(arena, "%s %s", path, problem),
                naming_remedy(profile, module, host, builder->read, builder->finds_package, arena));
}

static void find_unnamed(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE uint32_t *rows = blame_unnamed_frames(profile);
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, profile->modules.count);
    AUTO_FREE uint8_t *hosts = NULL;
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        if (!costs[i].total.count)
            continue;
        if (!hosts && (module->kind == FRAME_JIT || is_precompiled(profile, module)))
            hosts = find_wasmtime_hosts(profile);
        add_naming_finding(builder, module, hosts ? hosts[i] : NO_WASMTIME, costs[i].total.count);
    }
}

// What a stack shows of Python. A later value overrides an earlier one.
enum python_sign { NO_PYTHON, PYTHON_EVALUATOR, PYTHON_FRAME };

// An export may have kept nothing but the name of a Python frame.
static bool is_python_frame(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_text(profile, frame->name);
    const struct module *module = frame->module == NONE ? NULL : &profile->modules.items[frame->module];
    return (module && module->is_runtime) || starts_with(name, "py::") || strstr(name, ".py") || strstr(name, " (<");
}

// The evaluator's own frames have names, so without this a profile that says nothing about the script would pass.
static void find_missing_python(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE uint8_t *by_frame = allocate(profile->frames.count, 1);
    bool has_evaluator = false;
    for (size_t i = 0; i < profile->frames.count; i++) {
        if (starts_with(profile_text(profile, profile->frames.items[i].name), "_PyEval_EvalFrameDefault")) {
            by_frame[i] = PYTHON_EVALUATOR;
            has_evaluator = true;
        }
    }
    if (!has_evaluator)
        return;
    for (size_t i = 0; i < profile->frames.count; i++)
        if (is_python_frame(profile, &profile->frames.items[i]))
            by_frame[i] = PYTHON_FRAME;
    AUTO_FREE uint8_t *by_stack = allocate(profile->stacks.nodes.count, 1);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        by_stack[stack] = MAX(by_stack[node.caller], by_frame[node.frame]);
    }
    uint64_t samples = 0;
    for_each (sample, &profile->samples)
        samples += by_stack[sample->key.stack] == PYTHON_EVALUATOR ? sample->amount.count : 0;
    add_finding(builder, "python-frames", FINDING_USUAL, samples, "CPython ran, but its stacks have no Python frames",
                python_frames_remedy(profile));
}

static int compare_blames(const void *first, const void *second)
{
    const struct blame *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : strcmp(a->name, b->name);
}

// By stack, its outermost frame that is code, or NONE; to free().
static uint32_t *outermost_frames(const struct profile *profile)
{
    uint32_t *roots = allocate_nones(profile->stacks.nodes.count);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        bool is_root = roots[node.caller] == NONE && profile->frames.items[node.frame].kind != FRAME_MARKER;
        roots[stack] = is_root ? node.frame : roots[node.caller];
    }
    return roots;
}

// The modules in which stacks that end this way have their outermost frame, most samples first; to free().
static struct blame *blame_roots(const struct profile *profile, enum stack_end end)
{
    struct blame *blames = allocate(profile->modules.count, sizeof *blames);
    for (size_t i = 0; i < profile->modules.count; i++)
        blames[i] =
            (struct blame){&profile->modules.items[i], profile_text(profile, profile->modules.items[i].name), 0};
    AUTO_FREE uint32_t *roots = outermost_frames(profile);
    for_each (sample, &profile->samples) {
        uint32_t root = sample->key.end == end ? roots[sample->key.stack] : NONE;
        uint32_t module = root == NONE ? NONE : profile->frames.items[root].module;
        // A file that is missing has a finding of its own, and the kernel is not what broke a user stack.
        if (module != NONE && blames[module].module->kind != FRAME_KERNEL &&
            (blames[module].module->state == MODULE_FOUND || blames[module].module->kind == FRAME_JIT))
            blames[module].samples += sample->amount.count;
    }
    qsort(blames, profile->modules.count, sizeof *blames, compare_blames);
    return blames;
}

static struct remedy break_remedy(const struct builder *builder, const struct module *module, enum stack_end end)
{
    const struct profile *profile = builder->profile;
    if (is_read_from_outside(profile, module, builder->read))
        return runtime_reading_remedy();
    if (end == STACK_BROKEN_CHAIN || module->kind == FRAME_JIT)
        return frame_pointer_remedy(profile, module);
    return unwind_table_remedy(profile, module);
}

// One finding for all the modules that have one remedy.
static void find_breaks(struct builder *builder, enum stack_end end)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE struct blame *blames = blame_roots(profile, end);
    AUTO_FREE text_buffer cause = {0};
    for (size_t first = 0; first < profile->modules.count; first++) {
        if (!blames[first].samples)
            continue;
        struct remedy remedy = break_remedy(builder, blames[first].module, end);
        const char *kind = "unwind-tables", *place = "code that cannot be unwound";
        if (is_read_from_outside(profile, blames[first].module, builder->read)) {
            kind = "runtime-stacks";
            place = "frames that could not be read in time, or could not be proven";
        } else if (end == STACK_BROKEN_CHAIN) {
            kind = "frame-pointers";
            place = "code without frame pointers";
        }
        text_cut(&cause, 0);
        text_format(&cause, "stacks break in %s: ", place);
        uint64_t samples = 0, modules = 0;
        for (struct blame *blame = &blames[first]; blame < blames + profile->modules.count; blame++) {
            if (!blame->samples || !equal_strings(break_remedy(builder, blame->module, end).command, remedy.command))
                continue;
            if (modules++ < MODULES_NAMED)
                text_format(&cause, "%s%s", modules > 1 ? ", " : "", blame->name);
            samples += blame->samples;
            blame->samples = 0;
        }
        if (modules > MODULES_NAMED)
            text_format(&cause, " and %s more", with_commas(modules - MODULES_NAMED).text);
        add_finding(builder, kind, FINDING_USUAL, samples, cause.items, remedy);
    }
}

// The kernel runs a probed instruction in a copy, which has no unwind tables.
static void find_probes(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE uint32_t *roots = outermost_frames(profile);
    uint64_t samples = 0;
    for_each (sample, &profile->samples) {
        uint32_t root = sample->key.end == STACK_BROKEN_UNWIND ? roots[sample->key.stack] : NONE;
        if (root != NONE && equal_strings(profile_text(profile, profile->frames.items[root].name), "[uprobes]"))
            samples += sample->amount.count;
    }
    add_finding(builder, "probes", FINDING_USUAL, samples, "stacks break in uprobes, and that time is the probes' own",
                (struct remedy){"Record the CPU's time without probes, such as those of --heap", "perflame record …"});
}

static void find_short_copies(struct builder *builder)
{
    uint32_t size = builder->profile->stack_copy_size;
    uint64_t samples = builder->quality->ends[STACK_COPY_ENDED];
    struct remedy larger_copy = {"--join guesses the rest. Use `perflame record`, or have perf take a larger copy",
                                 "perf record --call-graph dwarf,65528 …"};
    struct remedy no_copy = {"The kernel copies no more, and perflame reads the rest only where it can prove it. Where "
                             "the code has frame pointers, record with those",
                             "perflame record -g …"};
    struct remedy no_probes = {"The uprobes of --heap copy 128 KB. A dynamically linked command has no such limit",
                               "perflame record --heap -- …"};
    // The kernel makes no copies for the heap's event, so that has no size.
    if (!size)
        add_finding(builder, "stack-copy", FINDING_USUAL, samples, "stacks are larger than what was copied", no_probes);
    else
        add_finding(builder, "stack-copy", FINDING_USUAL, samples,
                    arena_format(&builder->findings->arena, "stacks are larger than the %s bytes that were copied",
                                 with_commas(size).text),
                    size < NEARLY_LARGEST_STACK_COPY ? larger_copy : no_copy);
}

static void find_recording_limits(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    const uint64_t *ends = builder->quality->ends;
    add_finding(
        builder, "stack-page", FINDING_USUAL, ends[STACK_COPY_STOPPED],
        "the kernel stopped copying stacks at a page that had never been touched",
        (struct remedy){
            "As root, `perflame record` copies past such a page. Where the code has frame pointers, record with those",
            "perflame record -g …"});
    add_finding(builder, "stack-depth", FINDING_USUAL, ends[STACK_TOO_DEEP], "stacks have more frames than were kept",
                (struct remedy){"Record with --call-graph dwarf, or for frame pointers raise the kernel's limit",
                                "sudo sysctl kernel.perf_event_max_stack=1024"});
    add_finding(builder, "trace-began", FINDING_USUAL, ends[STACK_TRACE_BEGAN],
                "the trace began or resumed within calls that it did not see return",
                (struct remedy){"Trace from the program's start, with a buffer large enough to leave no gaps",
                                "perf record -e intel_pt//u -m,128M -- …"});
    add_finding(builder, "no-call-graphs", FINDING_MINOR, ends[STACK_ABSENT], "samples have no call graphs",
                (struct remedy){"Use `perflame record`, or have perf record them", "perf record --call-graph dwarf …"});
    add_finding(
        builder, "skipped-callers", FINDING_MINOR, builder->quality->missing_callers,
        "the sampled function had not set up its frame pointer, so its caller is missing",
        (struct remedy){"Use `perflame record`, or have perf copy the stacks", "perf record --call-graph dwarf …"});
    if (is_heap_profile(profile))
        add_finding(builder, "lost-samples", FINDING_SEVERE, profile->lost_samples,
                    "samples were lost because the recorder fell behind, or because seccomp or a call that no probe "
                    "saw return kept them from it",
                    (struct remedy){"If it fell behind, sample fewer allocations", "perflame record --heap=4M …"});
    else
        add_finding(
            builder, "lost-samples", FINDING_SEVERE, profile->lost_samples,
            "samples were lost because the recorder fell behind",
            (struct remedy){"Lower -F, or record with larger buffers (perf: -m 16M). This shows what limits their size",
                            "perflame doctor"});
    add_finding(builder, "throttled", FINDING_SEVERE, profile->throttles,
                "the kernel throttled the sampling, so busy moments are under-counted",
                (struct remedy){"Record at a lower rate", "perf record -F 999 …"});
}

static int compare_findings(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : strcmp(a->cause, b->cause);
}

// Skips the work for what cannot touch `least` samples.
static void build(struct findings *findings, const struct profile *profile, const struct quality *quality,
                  uint64_t least, bool finds_package)
{
    *findings = (struct findings){0};
    struct builder builder = {findings, profile, quality, find_read_runtimes(profile), finds_package};
    if (quality->frames - quality->named_frames >= least)
        find_unnamed(&builder);
    for (enum stack_end end = STACK_BROKEN_CHAIN; end <= STACK_BROKEN_UNWIND; end++)
        if (quality->ends[end] >= least)
            find_breaks(&builder, end);
    if (quality->ends[STACK_BROKEN_UNWIND] >= least)
        find_probes(&builder);
    find_missing_python(&builder);
    find_short_copies(&builder);
    find_recording_limits(&builder);
    vector_sort(&findings->list, compare_findings);
}

void findings_build(struct findings *findings, const struct profile *profile, const struct quality *quality)
{
    build(findings, profile, quality, 1, true);
}

void findings_free(struct findings *findings)
{
    vector_free(&findings->list);
    arena_free(&findings->arena);
}

bool add_quality_warning(text_buffer *text, const struct profile *profile, const struct quality *quality)
{
    enum { MOST_SHOWN = 2 };
    CLEANUP(findings_free) struct findings findings;
    uint64_t count = quality->all.count;
    build(&findings, profile, quality, MAX(quality->all.count / 100, 1), false);
    bool many_cut_short = count && (quality->truncated + quality->broken) * 10 >= count;
    size_t shown = 0;
    // The severe come first, for they often cause the others.
    for (enum finding_severity severity = FINDING_SEVERE; severity > FINDING_MINOR; severity--) {
        for_each (finding, &findings.list) {
            bool matters =
                finding->samples * (severity == FINDING_SEVERE ? 100 : 10) >= count || (many_cut_short && !shown);
            if (finding->severity != severity || !matters || finding->samples * 100 < count || shown == MOST_SHOWN)
                continue;
            if (shown++ == 0) {
                if (count) // A table of probed calls reads no stacks.
                    add_quality_summary(text, quality);
                text_format(text, "%s%s" CLI_ONLY(". %s: %s"), count ? ": " : "", finding->cause, finding->advice,
                            finding->command);
            } else {
                text_format(text, "; also, %s", finding->cause);
            }
        }
    }
    if (!shown && many_cut_short)
        add_quality_summary(text, quality);
    if (shown || many_cut_short)
        text_add(text, CLI_ONLY(" (`perflame doctor INPUT` tells more)"));
    return shown || many_cut_short;
}
