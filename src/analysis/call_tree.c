#include "analysis/call_tree.h"

struct call_tree_builder {
    struct call_tree *tree;
    const struct profile *profile;
    enum label_style style;
    uint64_t least_weight; // of a stack whose callees are needed
    text_buffer text;
    uint32_t *frame_labels;
    struct copy {
        uint32_t root, stack; // by profile stack: its copy under the root that last needed it
    } * copies;
    index_vector pending;
    number_vector copy_weights; // by the tree's stack, as far as copy_wide_stacks() has made those
};

// A label stands for real code before inlined code, and then for the first module by name.
static bool represents_better(const struct profile *profile, const struct frame *a, const struct frame *b)
{
    if (a->inlined != b->inlined)
        return b->inlined;
    if (a->kind != b->kind || a->module == NONE || b->module == NONE)
        return a->kind < b->kind;
    const struct module *modules = profile->modules.items;
    return strcmp(profile_text(profile, modules[a->module].name), profile_text(profile, modules[b->module].name)) < 0;
}

// Takes the label from `builder->text`.
static uint32_t finish_label(struct call_tree_builder *builder, uint32_t frame)
{
    struct call_tree *tree = builder->tree;
    if (builder->style == LABELS_FOLDED)
        for_each (character, &builder->text)
            if (*character == ';')
                *character = ':';
    uint32_t label = intern_bytes(&tree->labels, builder->text.items, builder->text.count);
    text_cut(&builder->text, 0);
    while (tree->frames.count <= label)
        vector_push(&tree->frames, NONE);
    uint32_t *known = &tree->frames.items[label];
    const struct frame *frames = builder->profile->frames.items;
    if (frame != NONE && (*known == NONE || represents_better(builder->profile, &frames[frame], &frames[*known])))
        *known = frame;
    return label;
}

// `root` counts from 1 here, so that zeroed copies belong to none.
static uint32_t copy_stack(struct call_tree_builder *builder, uint32_t stack, uint32_t root)
{
    const struct stack_tree *source = &builder->profile->stacks;
    builder->copies[EMPTY_STACK] = (struct copy){root + 1, root};
    for (; builder->copies[stack].root != root + 1; stack = stack_at(source, stack).caller)
        vector_push(&builder->pending, stack);
    uint32_t copy = builder->copies[stack].stack;
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        copy = stack_push(&builder->tree->stacks, copy, builder->frame_labels[stack_at(source, stack).frame]);
        builder->copies[stack] = (struct copy){root + 1, copy};
    }
    return copy;
}

// Copies the stacks of many samples in one pass over the tree, which is much faster than following each.
static void copy_stacks(struct call_tree_builder *builder, const uint32_t *samples, size_t count, uint32_t root)
{
    const struct profile *profile = builder->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    struct stack_tree *target = &builder->tree->stacks;
    struct copy *copies = builder->copies;
    size_t node_count = profile->stacks.nodes.count;
    for (size_t i = 0; i < count; i++)
        copies[profile->samples.items[samples[i]].key.stack].root = root + 1;
    for (size_t i = node_count - 1; i != EMPTY_STACK; i--)
        if (copies[i].root == root + 1)
            copies[nodes[i].caller].root = root + 1;
    copies[EMPTY_STACK].stack = root;
    for (size_t start = 1, end; start < node_count; start = end) {
        end = MIN(start + 2 * LOOKUP_BATCH_SIZE, node_count);
        for (size_t i = start; i < end; i++) {
            if (nodes[i].caller < start && copies[i].root == root + 1) {
                struct stack_node node = {copies[nodes[i].caller].stack, builder->frame_labels[nodes[i].frame]};
                stack_prefetch(target, node, PREFETCH_SLOT);
            }
        }
        for (size_t i = start; i < end; i++)
            if (copies[i].root == root + 1)
                copies[i].stack =
                    stack_push(target, copies[nodes[i].caller].stack, builder->frame_labels[nodes[i].frame]);
    }
}

// Copies the callees of each stack whose copy weighs at least `least`. Returns whether that has to be repeated, because
// a copy gained that weight only from a later stack that merged into it.
static bool copy_callees(struct call_tree_builder *builder, const uint64_t *totals, uint32_t root, uint64_t least)
{
    const struct stack_tree *source = &builder->profile->stacks;
    struct copy *copies = builder->copies;
    number_vector *weights = &builder->copy_weights;
    bool has_missed = false;
    for (uint32_t i = 1; i < source->nodes.count; i++) {
        struct stack_node node = stack_at(source, i);
        struct copy caller = copies[node.caller];
        if (caller.root != root + 1 || (node.caller != EMPTY_STACK && weights->items[caller.stack] < least) ||
            !totals[i] || copies[i].root == root + 1)
            continue;
        uint32_t copy = stack_push(&builder->tree->stacks, caller.stack, builder->frame_labels[node.frame]);
        copies[i] = (struct copy){root + 1, copy};
        while (weights->count <= copy)
            vector_push(weights, 0);
        uint64_t before = weights->items[copy];
        weights->items[copy] += totals[i];
        has_missed |= before && before < least && weights->items[copy] >= least;
    }
    return has_missed;
}

// Like copy_stacks(), but the callees of a stack that is too narrow all get that stack's copy.
static void copy_wide_stacks(struct call_tree_builder *builder, const uint32_t *samples, size_t count, uint32_t root)
{
    enum { MOST_PASSES = 6 }; // The last copies everything.
    const struct profile *profile = builder->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    size_t node_count = profile->stacks.nodes.count;
    AUTO_FREE uint64_t *totals = allocate(node_count, sizeof *totals);
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &profile->samples.items[samples[i]];
        totals[sample->key.stack] += MAX(sample->amount.weight, 1);
    }
    for (size_t i = node_count - 1; i != EMPTY_STACK; i--)
        totals[nodes[i].caller] += totals[i];
    builder->copies[EMPTY_STACK] = (struct copy){root + 1, root};
    for (unsigned pass = 1; copy_callees(builder, totals, root, pass < MOST_PASSES ? builder->least_weight : 0);)
        pass++;
    for (size_t i = 1; i < node_count; i++)
        if (builder->copies[i].root != root + 1)
            builder->copies[i] = builder->copies[nodes[i].caller];
}

static void add_samples(struct call_tree_builder *builder, const uint32_t *samples, size_t count, uint32_t root)
{
    enum { NODES_WORTH_PASSING = 16 }; // for each sample
    const struct profile *profile = builder->profile;
    struct call_tree *tree = builder->tree;
    if (count > profile->stacks.nodes.count / NODES_WORTH_PASSING)
        (builder->least_weight ? copy_wide_stacks : copy_stacks)(builder, samples, count, root);
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &profile->samples.items[samples[i]];
        uint32_t stack = copy_stack(builder, sample->key.stack, root);
        if (stack == EMPTY_STACK) {
            text_add(&builder->text, "[hidden]");
            stack = stack_push(&tree->stacks, stack, finish_label(builder, NONE));
        }
        vector_push(&tree->samples, (struct call_sample){stack, sample->key.event, sample->amount});
    }
}

// One root after the other, so that a stack is copied once for each. Roots are small numbers.
static void add_samples_by_root(struct call_tree_builder *builder, const uint32_t *roots, size_t root_count)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE size_t *ends = allocate(root_count + 1, sizeof *ends);
    for_each (sample, &profile->samples)
        ends[roots[sample->key.thread] + 1]++;
    for (size_t i = 1; i < root_count; i++)
        ends[i] += ends[i - 1];
    AUTO_FREE uint32_t *order = allocate(profile->samples.count, sizeof *order);
    for (uint32_t i = 0; i < profile->samples.count; i++)
        order[ends[roots[profile->samples.items[i].key.thread]]++] = i;
    for (size_t root = 0, start = 0; root < root_count; start = ends[root++])
        add_samples(builder, order + start, ends[root] - start, (uint32_t)root);
}

static void build(struct call_tree *tree, const struct profile *profile, struct label_options options,
                  enum label_style style, uint64_t least_weight)
{
    *tree = (struct call_tree){0};
    stack_tree_init(&tree->stacks);
    struct call_tree_builder builder = {
        .tree = tree,
        .profile = profile,
        .style = style,
        .least_weight = least_weight,
        .frame_labels = allocate(profile->frames.count, sizeof *builder.frame_labels),
        .copies = allocate(profile->stacks.nodes.count, sizeof *builder.copies),
    };
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        add_frame_label(&builder.text, profile, &profile->frames.items[i], options.lines);
        builder.frame_labels[i] = finish_label(&builder, i);
    }
    AUTO_FREE uint32_t *roots = allocate(profile->threads.count, sizeof *roots);
    for (size_t i = 0; i < profile->threads.count && options.grouping != GROUP_NONE; i++) {
        if (is_nameless(&profile->threads.items[i]))
            continue;
        add_group_label(&builder.text, profile, &profile->threads.items[i], options.grouping);
        roots[i] = stack_push(&tree->stacks, EMPTY_STACK, finish_label(&builder, NONE));
    }
    // A stack without a root can merge with a group's root, and make its copies heavier. Then everything is copied.
    for (size_t i = 0; i < profile->threads.count && tree->stacks.nodes.count > 1; i++)
        builder.least_weight = roots[i] == EMPTY_STACK ? 0 : builder.least_weight;
    stack_tree_reserve(&tree->stacks, profile->stacks.nodes.count,
                       builder.least_weight ? 0 : profile->stacks.branches.count);
    vector_reserve(&tree->samples, profile->samples.count);
    add_samples_by_root(&builder, roots, tree->stacks.nodes.count);
    free(builder.frame_labels);
    free(builder.copies);
    vector_free(&builder.text);
    vector_free(&builder.pending);
    vector_free(&builder.copy_weights);
}

void call_tree_build(struct call_tree *tree, const struct profile *profile, struct label_options options,
                     enum label_style style)
{
    build(tree, profile, options, style, 0);
}

void call_tree_build_coarse(struct call_tree *tree, const struct profile *profile, struct label_options options,
                            uint64_t resolution)
{
    enum { WORTH_IT = 8 }; // Of a smaller tree, too little would be left out to pay for the weighing.
    build(tree, profile, options, LABELS_WHOLE,
          profile->stacks.nodes.count / WORTH_IT > resolution ? profile_total(profile).weight / resolution : 0);
}

struct amount *call_tree_amounts(const struct call_tree *tree)
{
    struct amount *amounts = allocate(tree->stacks.nodes.count, sizeof *amounts);
    for_each (sample, &tree->samples)
        amount_add(&amounts[sample->stack], sample->amount);
    return amounts;
}

void call_tree_free(struct call_tree *tree)
{
    string_table_free(&tree->labels);
    vector_free(&tree->frames);
    stack_tree_free(&tree->stacks);
    vector_free(&tree->samples);
}
