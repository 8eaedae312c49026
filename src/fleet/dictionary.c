#include "fleet/dictionary.h"

#include "fleet/schema.h"

// Enough to get past the C library's start of a thread.
enum { FAMILY_DEPTH = 4 };

struct stack_summary {
    uint64_t hash;
    uint32_t family, jit_pid, depth;
};

// The digits in "perf-123.map" or "jit-123.dump", or NULL.
static const char *find_pid(const char *path)
{
    const char *dash = strchr(base_name(path), '-');
    size_t digits = dash ? strspn(dash + 1, "0123456789") : 0;
    return digits && digits < 10 && dash[1] != '0' && dash[1 + digits] == '.' ? dash + 1 : NULL;
}

// A frame without a name has its module's in its own, so that stays as it is.
static uint32_t pid_in_frame(const struct dictionary *dictionary, const struct frame *frame)
{
    return frame->module == NONE || frame->unnamed ? 0 : dictionary->module_pids[frame->module];
}

static void put_path(byte_buffer *row, const char *path, bool for_any_process)
{
    const char *pid = for_any_process ? find_pid(path) : NULL;
    AUTO_FREE char *general =
        pid ? format_string("%.*s" ANY_PROCESS "%s", (int)(pid - path), path, strchr(pid, '.')) : NULL;
    put_text(row, general ? general : path);
}

// From its name on.
static void put_frame(const struct dictionary *dictionary, byte_buffer *row, const struct frame *frame)
{
    const struct profile *profile = dictionary->profile;
    const struct module *module = frame->module == NONE ? &(struct module){0} : &profile->modules.items[frame->module];
    put_text(row, profile_text(profile, frame->name));
    put_text(row, profile_text(profile, frame->file));
    put_number(row, frame->line, 4);
    put_text(row, frame_kinds.words[frame->kind]);
    put_number(row, frame->inlined, 1);
    put_number(row, frame->unnamed, 1);
    put_path(row, profile_text(profile, module->name), pid_in_frame(dictionary, frame));
    put_path(row, profile_text(profile, module->key.path), pid_in_frame(dictionary, frame));
    put_text(row, profile_text(profile, module->key.build_id));
    put_text(row, module_states.words[module->state]);
    put_text(row, profile_text(profile, module->language));
    put_number(row, module->has_symbols, 1);
    put_number(row, module->has_debug_info, 1);
}

// Fails if a stack has the JIT code of two processes, for which one number cannot stand.
static bool summarise(struct dictionary *dictionary)
{
    const struct profile *profile = dictionary->profile;
    for (size_t i = 0; i < profile->frames.count; i++) {
        dictionary->row.count = 0;
        put_frame(dictionary, &dictionary->row, &profile->frames.items[i]);
        dictionary->frame_ids[i] = XXH3_64bits(dictionary->row.items, dictionary->row.count);
    }
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        struct stack_summary summary = dictionary->summaries[node.caller];
        uint32_t pid = pid_in_frame(dictionary, &profile->frames.items[node.frame]);
        if (pid && summary.jit_pid && pid != summary.jit_pid)
            return false;
        summary.jit_pid = MAX(summary.jit_pid, pid);
        summary.hash = hash_pair(summary.hash, dictionary->frame_ids[node.frame]);
        if (++summary.depth <= FAMILY_DEPTH)
            summary.family = (uint32_t)summary.hash;
        dictionary->summaries[stack] = summary;
    }
    return true;
}

void dictionary_init(struct dictionary *dictionary, const struct profile *profile)
{
    *dictionary = (struct dictionary){
        .profile = profile,
        .module_pids = allocate(profile->modules.count, sizeof *dictionary->module_pids),
        .frame_ids = allocate(profile->frames.count, sizeof *dictionary->frame_ids),
        .summaries = allocate(profile->stacks.nodes.count, sizeof *dictionary->summaries),
    };
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        const char *path = profile_text(profile, module->key.path), *pid = find_pid(path);
        if (module->kind == FRAME_JIT && pid && equal_strings(base_name(path), profile_text(profile, module->name)))
            dictionary->module_pids[i] = (uint32_t)strtoul(pid, NULL, 10);
    }
    while (!summarise(dictionary))
        memset(dictionary->module_pids, 0, profile->modules.count * sizeof *dictionary->module_pids);
}

// If the frame is new, this begins its row.
static bool begin_frame(struct dictionary *dictionary, uint64_t id)
{
    size_t known = dictionary->known_frames.count;
    if (table_intern(&dictionary->known_frames, &id) < known)
        return false;
    dictionary->row.count = 0;
    put_number(&dictionary->row, id, 8);
    return true;
}

struct stored_stack dictionary_add_stack(struct dictionary *dictionary, uint32_t stack, enum stack_end end)
{
    const struct stack_summary *summary = &dictionary->summaries[stack];
    const char *ending = stack_endings.words[end];
    struct stored_stack stored = {XXH3_64bits_withSeed(ending, strlen(ending), summary->hash), summary->family,
                                  summary->jit_pid};
    size_t known = dictionary->known_stacks.count;
    if (table_intern(&dictionary->known_stacks, &stored.id) < known)
        return stored;
    byte_buffer *row = &dictionary->row;
    stack_frames(&dictionary->profile->stacks, stack, &dictionary->frames);
    for_each (frame, &dictionary->frames) {
        if (begin_frame(dictionary, dictionary->frame_ids[*frame])) {
            put_frame(dictionary, row, &dictionary->profile->frames.items[*frame]);
            put_counted(&dictionary->frame_rows, row->items, row->count);
        }
    }
    row->count = 0;
    put_number(row, stored.family, 4);
    put_number(row, stored.id, 8);
    put_text(row, ending);
    put_leb128(row, dictionary->frames.count);
    for (size_t i = dictionary->frames.count; i-- > 0;)
        put_number(row, dictionary->frame_ids[dictionary->frames.items[i]], 8);
    put_counted(&dictionary->stack_rows, row->items, row->count);
    return stored;
}

uint64_t dictionary_add_name(struct dictionary *dictionary, const char *name)
{
    uint64_t id = id_of_name(name);
    if (begin_frame(dictionary, id)) {
        put_name_frame(&dictionary->row, name);
        put_counted(&dictionary->frame_rows, dictionary->row.items, dictionary->row.count);
    }
    return id;
}

void dictionary_free(struct dictionary *dictionary)
{
    vector_free(&dictionary->frame_rows);
    vector_free(&dictionary->stack_rows);
    free(dictionary->module_pids);
    free(dictionary->frame_ids);
    free(dictionary->summaries);
    table_free(&dictionary->known_frames);
    table_free(&dictionary->known_stacks);
    vector_free(&dictionary->row);
    vector_free(&dictionary->frames);
}
