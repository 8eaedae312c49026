#include "analysis/comparison.h"

#include "analysis/call_tree.h"
#include "analysis/normalized_name.h"
#include "base/sort.h"

struct copier {
    struct profile *both;
    const struct profile *source, *other;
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

static bool has_build(const struct profile *profile, const char *build_id)
{
    for_each (module, &profile->modules)
        if (*build_id && equal_strings(profile_text(profile, module->key.build_id), build_id))
            return true;
    return false;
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
        is_same[i] = has_build(copier->other, profile_text(source, source->modules.items[i].key.build_id));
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

// Folded stacks may have their threads' names as roots, which only the threads of the other side can tell.
// Gives the thread of each stack, to free(), or NULL if most of the weight has other roots.
static uint32_t *threads_at_roots(const struct profile *folded, const struct profile *other, struct profile *both)
{
    if (!is_folded(folded) || is_folded(other))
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

static void copy_side(struct comparison *comparison, const struct comparison_input inputs[SIDE_COUNT], enum side side,
                      uint32_t *const root_threads[SIDE_COUNT])
{
    struct profile *both = &comparison->both;
    const struct profile *source = inputs[side].profile;
    enum side other = side == BEFORE ? AFTER : BEFORE;
    struct copier copier = {both, source, inputs[other].profile, {0}};
    const uint32_t *roots = root_threads[side];
    AUTO_FREE uint32_t *stacks = copy_stacks(&copier, roots),
                       *threads = allocate(source->threads.count, sizeof *threads);
    bool has_threads = !is_folded(copier.other) || root_threads[other]; // on both sides or on neither
    for (size_t i = 0; i < source->threads.count; i++) {
        const char *name = has_threads ? profile_text(source, source->threads.items[i].name) : "";
        threads[i] = roots || root_threads[other]
                         ? thread_named(both, name)
                         : table_intern(&both->threads, &(struct thread){.name = root_string(both, name)});
    }
    uint64_t period = comparison->guessed_periods[side] = is_folded(source) ? guess_period(inputs[side]) : 0;
    for_each (sample, &source->samples) {
        if (inputs[side].event != NONE && sample->key.event != inputs[side].event)
            continue;
        struct sample copy = {
            {.stack = stacks[sample->key.stack], .thread = threads[sample->key.thread], .event = (uint16_t)side},
            sample->amount};
        if (roots && sample->key.stack != EMPTY_STACK)
            copy.key.thread = roots[sample->key.stack];
        copy.amount.count = period ? MAX(copy.amount.count / period, 1) : copy.amount.count;
        amount_add(&comparison->all.sides[side], copy.amount);
        profile_add_sample(both, copy);
    }
    vector_free(&copier.text);
}

void comparison_build(struct comparison *comparison, const struct comparison_input inputs[SIDE_COUNT])
{
    *comparison = (struct comparison){0};
    profile_init(&comparison->both);
    const struct profile *before = inputs[BEFORE].profile;
    comparison->both.unit = unit_parse(&comparison->both.strings, profile_text(before, before->unit.name));
    uint32_t *root_threads[SIDE_COUNT] = {threads_at_roots(before, inputs[AFTER].profile, &comparison->both),
                                          threads_at_roots(inputs[AFTER].profile, before, &comparison->both)};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        copy_side(comparison, inputs, side, root_threads);
    free(root_threads[BEFORE]);
    free(root_threads[AFTER]);
}

void comparison_free(struct comparison *comparison)
{
    profile_free(&comparison->both);
}
