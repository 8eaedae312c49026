#include "analysis/comparison.h"

#include "analysis/call_tree.h"
#include "analysis/normalized_name.h"
#include "base/sort.h"

struct build_count {
    uint32_t id;     // in the strings of the merged profile
    uint32_t inputs; // how many have it, up to the first that does not
};

// Tells the build ids that every input has.
struct shared_builds {
    TABLE(struct build_count) counts;
    uint32_t input_count;
};

struct copier {
    struct profile *both;
    const struct profile *source;
    const struct shared_builds *builds;
    text_buffer text;
};

static uint32_t normalized_string(struct copier *copier, uint32_t string)
{
    text_cut(&copier->text, 0);
    add_normalized_name(&copier->text, profile_text(copier->source, string));
    return profile_string(copier->both, copier->text.items);
}

static uint32_t root_string(struct profile *both, const char *name)
{
    return intern_bytes(&both->strings, name, normalized_root_length(name));
}

static void count_builds(struct shared_builds *builds, struct profile *both, const struct profile *input)
{
    for_each (module, &input->modules) {
        uint32_t id = profile_string(both, profile_text(input, module->key.build_id));
        struct build_count *count = table_entry(&builds->counts, &id);
        count->inputs += id && count->inputs == builds->input_count;
    }
    builds->input_count++;
}

static bool all_have_build(const struct copier *copier, const struct module *module)
{
    uint32_t id = profile_string(copier->both, profile_text(copier->source, module->key.build_id));
    return copier->builds->counts.items[table_find(&copier->builds->counts, &id)].inputs == copier->builds->input_count;
}

// In one and the same binary, the address of a function without a name is as good as a name.
static uint32_t *copy_frames(struct copier *copier)
{
    const struct profile *source = copier->source;
    struct profile *both = copier->both;
    AUTO_FREE uint32_t *modules = allocate(source->modules.count, sizeof *modules);
    AUTO_FREE bool *is_same = allocate(source->modules.count, sizeof *is_same);
    for (size_t i = 0; i < source->modules.count; i++) {
        struct module_key key = {.path = normalized_string(copier, source->modules.items[i].name)};
        modules[i] = table_intern(&both->modules, &key);
        both->modules.items[modules[i]].name = key.path;
        is_same[i] = all_have_build(copier, &source->modules.items[i]);
    }
    uint32_t *frames = allocate(source->frames.count, sizeof *frames);
    for (size_t i = 0; i < source->frames.count; i++) {
        struct frame frame = source->frames.items[i];
        frame.name = frame.unnamed && frame.module != NONE && is_same[frame.module]
                         ? profile_string(both, profile_text(source, frame.name))
                         : normalized_string(copier, frame.name);
        frame.file = profile_string(both, base_name(profile_text(source, frame.file)));
        frame.module = frame.module == NONE ? NONE : modules[frame.module];
        frame.address = 0;
        frames[i] = table_intern(&both->frames, &frame);
    }
    return frames;
}

static bool is_folded(const struct profile *profile)
{
    return profile->threads.count == 1 && is_nameless(profile->threads.items);
}

// stackcollapse-perf.pl writes the spaces of a thread's name as underscores.
static uint32_t thread_named(struct profile *both, const char *name)
{
    AUTO_FREE char *plain = copy_string(name);
    for (char *space = plain; (space = strchr(space, ' '));)
        *space = '_';
    return table_intern(&both->threads, &(struct thread){.name = root_string(both, plain)});
}

// Folded stacks may have their threads' names as roots, which only the threads of another input can tell.
// Gives the thread of each stack, to free(), or NULL if most of the weight has other roots.
static uint32_t *threads_at_roots(const struct profile *folded, const struct profile *other, struct profile *both)
{
    if (!is_folded(folded) || !other)
        return NULL;
    for_each (thread, &other->threads)
        thread_named(both, profile_text(other, thread->name));
    size_t known = both->threads.count;
    uint32_t *threads = allocate_nones(folded->stacks.nodes.count);
    for (uint32_t stack = 1; stack < folded->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&folded->stacks, stack);
        threads[stack] = node.caller == EMPTY_STACK
                             ? thread_named(both, profile_text(folded, folded->frames.items[node.frame].name))
                             : threads[node.caller];
    }
    uint64_t matched = 0, unmatched = 0;
    for_each (sample, &folded->samples)
        *(threads[sample->key.stack] < known ? &matched : &unmatched) += sample->amount.weight;
    if (matched > unmatched)
        return threads;
    free(threads);
    return NULL;
}

static uint32_t *copy_stacks(struct copier *copier, bool without_roots)
{
    const struct stack_tree *tree = &copier->source->stacks;
    struct profile *both = copier->both;
    uint32_t *frames = copy_frames(copier), *stacks = allocate(tree->nodes.count, sizeof *stacks);
    for (uint32_t stack = 1; stack < tree->nodes.count; stack++) {
        struct stack_node node = stack_at(tree, stack);
        uint32_t frame = frames[node.frame];
        if (node.caller == EMPTY_STACK && without_roots)
            continue;
        if (node.caller == EMPTY_STACK && is_folded(copier->source)) {
            struct frame root = both->frames.items[frame];
            root.name = root_string(both, profile_text(both, root.name));
            frame = table_intern(&both->frames, &root);
        }
        stacks[stack] = stack_push(&both->stacks, stacks[node.caller], frame);
    }
    free(frames);
    return stacks;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

// Hardly a profile has 10,000 samples in most of its stacks, and hardly a period is shorter. Clocks have one period,
// which divides all weights; cycles do not, but most stacks have only a sample or two.
static uint64_t guess_period(struct comparison_input input)
{
    enum { SHORTEST_PERIOD = 10000, FEWEST_STACKS = 10 };
    AUTO_FREE number_vector counts = {0};
    uint64_t divisor = 0;
    for_each (sample, &input.profile->samples) {
        if (input.event == NONE || sample->key.event == input.event) {
            vector_push(&counts, sample->amount.count);
            divisor = common_divisor(sample->amount.count, divisor);
        }
    }
    vector_sort_by_number(&counts);
    bool is_many = counts.count >= FEWEST_STACKS;
    uint64_t period = divisor >= SHORTEST_PERIOD * (is_many ? 1 : 10) ? divisor
                      : is_many                                       ? counts.items[counts.count / 4]
                                                                      : 0;
    return period >= SHORTEST_PERIOD ? period : 0;
}

// Says what stands at the roots of the merged stacks.
struct roots {
    uint32_t **threads; // by input: see threads_at_roots()
    bool are_folded;    // some input has its threads as root frames
    bool lack_threads;  // some input has no threads at all, so none keeps them
};

static struct roots find_roots(const comparison_input_vector inputs[SIDE_COUNT], struct profile *both)
{
    const struct profile *threaded = NULL;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        for_each (input, &inputs[side])
            threaded = is_folded(input->profile) ? threaded : input->profile;
    struct roots roots = {.threads = allocate(inputs[BEFORE].count + inputs[AFTER].count, sizeof *roots.threads)};
    size_t number = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for_each (input, &inputs[side]) {
            uint32_t *threads = roots.threads[number++] = threads_at_roots(input->profile, threaded, both);
            roots.are_folded |= threads != NULL;
            roots.lack_threads |= !threads && is_folded(input->profile);
        }
    }
    return roots;
}

// Says what the stacks and threads of one input have become.
struct translation {
    const uint32_t *stacks, *threads;
    const uint32_t *root_threads; // by stack; may be NULL
    uint32_t event;
    uint64_t period;
};

static void add_repeat(struct comparison *comparison, enum side side, const struct translation *translation,
                       const struct sample_group *group)
{
    struct design *design = &comparison->design;
    size_t number = (size_t)design->repeat_counts[side]++ * SIDE_COUNT + side;
    while (design->repeats.count <= number)
        vector_push(&design->repeats, (struct repeat){0});
    design->runs[side] += design->repeats.items[number].runs = group->runs;
    for_each (sample, &group->samples) {
        if (translation->event != NONE && sample->key.event != translation->event)
            continue;
        struct sample copy = {{.stack = translation->stacks[sample->key.stack],
                               .thread = translation->threads[sample->key.thread],
                               .event = (uint16_t)side},
                              sample->amount};
        if (translation->root_threads && sample->key.stack != EMPTY_STACK)
            copy.key.thread = translation->root_threads[sample->key.stack];
        if (translation->period)
            copy.amount.count = MAX(copy.amount.count / translation->period, 1);
        amount_add(&comparison->all.sides[side], copy.amount);
        amount_add(&design->repeats.items[number].all, copy.amount);
        profile_add_sample(&comparison->both, copy);
        copy.key.event = (uint16_t)number;
        profile_add_sample(&comparison->by_repeat, copy);
    }
}

static uint32_t *copy_threads(const struct copier *copier, const struct roots *roots)
{
    const struct profile *source = copier->source;
    struct profile *both = copier->both;
    uint32_t *threads = allocate(source->threads.count, sizeof *threads);
    for (size_t i = 0; i < source->threads.count; i++) {
        const char *name = roots->lack_threads ? "" : profile_text(source, source->threads.items[i].name);
        threads[i] = roots->are_folded
                         ? thread_named(both, name)
                         : table_intern(&both->threads, &(struct thread){.name = root_string(both, name)});
    }
    return threads;
}

static void add_input(struct comparison *comparison, enum side side, const struct comparison_input *input,
                      struct translation translation)
{
    const struct profile *source = input->profile;
    translation.event = input->event;
    translation.period = is_folded(source) ? guess_period(*input) : 0;
    comparison->guessed_periods[side] = MAX(comparison->guessed_periods[side], translation.period);
    for_each (group, &input->groups)
        add_repeat(comparison, side, &translation, group);
    if (!input->groups.count)
        add_repeat(comparison, side, &translation,
                   &(struct sample_group){{.items = source->samples.items, .count = source->samples.count}, 1});
}

void comparison_build(struct comparison *comparison, const comparison_input_vector inputs[SIDE_COUNT], bool is_paired)
{
    *comparison = (struct comparison){.design.is_paired = is_paired};
    struct profile *both = &comparison->both;
    profile_init(both);
    const struct profile *first = inputs[BEFORE].items[0].profile;
    both->unit = unit_parse(&both->strings, profile_text(first, first->unit.name));
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        profile_event(both, name_of_side(side), 0, EVENT_OTHER);
    struct roots roots = find_roots(inputs, both);
    struct shared_builds builds = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        for_each (input, &inputs[side])
            count_builds(&builds, both, input->profile);
    size_t number = 0;
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for_each (input, &inputs[side]) {
            struct copier copier = {both, input->profile, &builds, {0}};
            AUTO_FREE uint32_t *root_threads = roots.threads[number++];
            AUTO_FREE uint32_t *stacks = copy_stacks(&copier, root_threads), *threads = copy_threads(&copier, &roots);
            add_input(comparison, side, input,
                      (struct translation){.stacks = stacks, .threads = threads, .root_threads = root_threads});
            vector_free(&copier.text);
        }
    }
    free(roots.threads);
    table_free(&builds.counts);
    __typeof__(both->samples) by_repeat = comparison->by_repeat.samples;
    comparison->by_repeat = *both;
    comparison->by_repeat.samples = by_repeat;
}

void comparison_free(struct comparison *comparison)
{
    table_free(&comparison->by_repeat.samples);
    vector_free(&comparison->design.repeats);
    profile_free(&comparison->both);
}

void sample_groups_free(sample_group_vector *groups)
{
    for_each (group, groups)
        vector_free(&group->samples);
    vector_free(groups);
}
