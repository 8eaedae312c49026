#include "analysis/functions.h"

#include "analysis/cost.h"

struct file_use {
    struct file_use_key {
        uint32_t name, file;
    } key;
    uint32_t frames;
};

struct file_vote {
    bool seen;
    uint32_t files, most_frames;
};

struct function *list_functions(const struct profile *profile)
{
    struct function *functions = allocate(string_count(&profile->strings), sizeof *functions);
    AUTO_FREE struct file_vote *votes = allocate(string_count(&profile->strings), sizeof *votes);
    AUTO_FREE_TABLE TABLE(struct file_use) uses = {0};
    for_each (frame, &profile->frames) {
        struct function *function = &functions[frame->name];
        function->in_several_modules |= votes[frame->name].seen && function->module != frame->module;
        function->module = function->in_several_modules ? NONE : frame->module;
        votes[frame->name].seen = true;
        struct file_use_key key = {frame->name, frame->file};
        if (frame->file)
            table_entry(&uses, &key)->frames++;
    }
    for_each (use, &uses) {
        struct function *function = &functions[use->key.name];
        struct file_vote *vote = &votes[use->key.name];
        if (vote->files++ && function->in_several_modules) {
            function->file = 0;
        } else if (use->frames > vote->most_frames ||
                   (use->frames == vote->most_frames &&
                    strcmp(profile_text(profile, use->key.file), profile_text(profile, function->file)) < 0)) {
            function->file = use->key.file;
            vote->most_frames = use->frames;
        }
    }
    return functions;
}

struct amount *find_sampled_frames(const struct profile *profile)
{
    const struct stack_tree *tree = &profile->stacks;
    AUTO_FREE struct amount *stacks = allocate(tree->nodes.count, sizeof *stacks);
    struct amount *frames = allocate(profile->frames.count, sizeof *frames);
    for_each (sample, &profile->samples) {
        stacks[sample->key.stack].count = 1;
        if (sample->key.stack != EMPTY_STACK)
            frames[stack_at(tree, sample->key.stack).frame].weight += sample->amount.weight;
    }
    for_each (sample, &profile->timeline.samples)
        stacks[sample->stack].count = 1;
    include_callees(tree, stacks);
    for (uint32_t stack = 1; stack < tree->nodes.count; stack++)
        frames[stack_at(tree, stack).frame].count |= stacks[stack].count;
    return frames;
}
