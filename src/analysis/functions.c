#include "analysis/functions.h"

struct file_use {
    struct file_use_key {
        uint32_t name, file;
    } key;
    uint32_t frames;
};

struct election {
    bool seen;
    uint32_t files, most_frames;
};

struct function *list_functions(const struct profile *profile)
{
    struct function *functions = allocate(string_count(&profile->strings), sizeof *functions);
    struct election *elections = allocate(string_count(&profile->strings), sizeof *elections);
    TABLE(struct file_use) uses = {0};
    for_each (frame, &profile->frames) {
        struct function *function = &functions[frame->name];
        function->in_several_modules |= elections[frame->name].seen && function->module != frame->module;
        function->module = function->in_several_modules ? NONE : frame->module;
        elections[frame->name].seen = true;
        struct file_use_key key = {frame->name, frame->file};
        if (frame->file)
            table_entry(&uses, &key)->frames++;
    }
    for_each (use, &uses) {
        struct function *function = &functions[use->key.name];
        struct election *election = &elections[use->key.name];
        if (election->files++ && function->in_several_modules) {
            function->file = 0;
        } else if (use->frames > election->most_frames ||
                   (use->frames == election->most_frames &&
                    strcmp(profile_text(profile, use->key.file), profile_text(profile, function->file)) < 0)) {
            function->file = use->key.file;
            election->most_frames = use->frames;
        }
    }
    table_free(&uses);
    free(elections);
    return functions;
}
