#include "fleet/lookup.h"

#define MISSING_NAME "[not stored]"

// At 30 frames a stack, an answer is 8 MB. That bounds our memory, and the server need not buffer it on disk.
enum { STACKS_IN_BATCH = 1 << 15 };

struct wanted_stack {
    uint64_t id;
    uint32_t family;
    uint32_t node; // in the lookup's tree
    uint8_t end;
    bool found;
};

// What a node of the lookup's tree became when it was last taken.
struct taken_node {
    uint32_t stack; // of the profile, or NONE if the server lacks a frame
    uint32_t jit_pid;
    bool taken;
};

// A frame or a module that no stack uses stays out of the profile.
struct wanted_frame {
    uint64_t id;
    uint32_t row; // in `frame_rows`
    bool found, inlined;
    bool is_general; // its module's name has ANY_PROCESS
    bool taken;
    uint32_t jit_pid, frame; // as it was last taken
};

// Its text is in the lookup's own strings.
struct frame_row {
    struct frame frame;
    struct module module;
};

uint32_t lookup_want_stack(struct lookup *lookup, uint64_t id, uint32_t family)
{
    uint32_t number = table_intern(&lookup->stacks, &id);
    lookup->stacks.items[number].family = family;
    return number;
}

uint32_t lookup_want_name(struct lookup *lookup, uint64_t id)
{
    return table_intern(&lookup->frames, &id);
}

// A frame of the stack that was read last.
struct path_step {
    uint64_t id;
    uint32_t node;
};

typedef VECTOR(struct path_step) step_vector;

// The rows of a family come together, so a stack mostly begins as the last one did. That part needs no lookups.
static void read_stack(struct lookup *lookup, struct cursor *row, step_vector *path)
{
    struct wanted_stack *stack = table_entry(&lookup->stacks, &(uint64_t){read_u64(row)});
    stack->end = read_word(row, &stack_endings);
    struct cursor ids = rows_of(read_array(row, read_uleb(row), sizeof(uint64_t)));
    uint32_t node = EMPTY_STACK;
    for (size_t depth = 0; cursor_left(&ids); depth++) {
        uint64_t id = read_u64(&ids);
        if (depth == path->count || path->items[depth].id != id) {
            struct path_step step = {id, stack_push(&lookup->tree, node, lookup_want_name(lookup, id))};
            path->count = depth;
            vector_push(path, step);
        }
        node = path->items[depth].node;
    }
    stack->node = node;
    stack->found = true;
}

static void read_frame(struct lookup *lookup, struct cursor *row)
{
    struct string_table *strings = &lookup->strings;
    struct wanted_frame *wanted = table_entry(&lookup->frames, &(uint64_t){read_u64(row)});
    wanted->row = (uint32_t)lookup->frame_rows.count;
    vector_push(&lookup->frame_rows, (struct frame_row){0});
    struct frame *frame = &vector_last(&lookup->frame_rows)->frame;
    struct module *module = &vector_last(&lookup->frame_rows)->module;
    frame->name = read_interned(row, strings);
    frame->file = read_interned(row, strings);
    frame->line = read_u32(row);
    module->kind = frame->kind = read_word(row, &frame_kinds);
    wanted->inlined = frame->inlined = read_u8(row);
    frame->unnamed = read_u8(row);
    module->name = read_interned(row, strings);
    module->key.path = read_interned(row, strings);
    module->key.build_id = read_interned(row, strings);
    module->state = read_word(row, &module_states);
    module->language = read_interned(row, strings);
    module->has_symbols = read_u8(row);
    module->has_debug_info = read_u8(row);
    wanted->found = true;
    wanted->is_general = frame->kind == FRAME_JIT && strstr(string_at(strings, module->name), "-" ANY_PROCESS ".");
}

static bool fetch_stacks(struct lookup *lookup, struct server *server, const char *months, struct error *error)
{
    const char *sql =
        arena_format(&server->arena,
                     "SELECT id, ending, frames FROM stacks WHERE %s AND (family, id) IN wanted LIMIT 1 BY id", months);
    AUTO_FREE byte_buffer keys = {0};
    AUTO_FREE step_vector path = {0};
    for (size_t first = 0, count = lookup->stacks.count; first < count; first += STACKS_IN_BATCH) {
        keys.count = 0;
        for (size_t i = first; i < MIN(first + STACKS_IN_BATCH, count); i++) {
            put_number(&keys, lookup->stacks.items[i].family, 4);
            put_number(&keys, lookup->stacks.items[i].id, 8);
        }
        struct cursor rows;
        if (!server_look_up(server, sql, "family UInt32, id UInt64", bytes_of(&keys), &rows, error))
            return false;
        while (cursor_left(&rows))
            read_stack(lookup, &rows, &path);
        if (!server_check_rows(server, &rows, error))
            return false;
    }
    return true;
}

static bool fetch_frames(struct lookup *lookup, struct server *server, const char *months, struct error *error)
{
    const char *sql = arena_format(
        &server->arena, "SELECT " FRAME_COLUMNS " FROM frames WHERE %s AND id IN wanted LIMIT 1 BY id", months);
    AUTO_FREE byte_buffer keys = {0};
    for_each (frame, &lookup->frames)
        put_number(&keys, frame->id, 8);
    struct cursor rows;
    if (!server_look_up(server, sql, "id UInt64", bytes_of(&keys), &rows, error))
        return false;
    while (cursor_left(&rows))
        read_frame(lookup, &rows);
    return server_check_rows(server, &rows, error);
}

bool lookup_fetch(struct lookup *lookup, struct server *server, uint16_t first_day, uint16_t last_day,
                  struct error *error)
{
    const char *months = arena_format(&server->arena, "month >= toDate('%s') AND month <= toDate('%s')",
                                      day_as_text(first_day_of_month(first_day)).text, day_as_text(last_day).text);
    stack_tree_init(&lookup->tree);
    if (!fetch_stacks(lookup, server, months, error) || !fetch_frames(lookup, server, months, error))
        return false;
    lookup->taken_nodes = allocate(lookup->tree.nodes.count, sizeof *lookup->taken_nodes);
    return true;
}

static uint32_t take_text(struct lookup *lookup, uint32_t string)
{
    return profile_string(lookup->profile, string_at(&lookup->strings, string));
}

static uint32_t take_path(struct lookup *lookup, uint32_t string, uint32_t jit_pid)
{
    const char *path = string_at(&lookup->strings, string), *place = strstr(base_name(path), "-" ANY_PROCESS ".");
    if (!jit_pid || !place)
        return take_text(lookup, string);
    AUTO_FREE char *own = format_string("%.*s-%u%s", (int)(place - path), path, jit_pid, strchr(place, '.'));
    string = profile_string(lookup->profile, own);
    return string;
}

static uint32_t take_module(struct lookup *lookup, struct module module, uint32_t jit_pid)
{
    if (!module.name && !module.key.path && !module.key.build_id)
        return NONE;
    module.key =
        (struct module_key){take_path(lookup, module.key.path, jit_pid), take_text(lookup, module.key.build_id)};
    module.name = take_path(lookup, module.name, jit_pid);
    module.language = take_text(lookup, module.language);
    size_t count = lookup->profile->modules.count;
    uint32_t number = table_intern(&lookup->profile->modules, &module.key);
    // Where one machine had the file and another did not, the trouble is what to tell of.
    struct module *known = &lookup->profile->modules.items[number];
    if (number == count || module.state > known->state)
        *known = module;
    return number;
}

static uint32_t take_frame(struct lookup *lookup, uint32_t number, uint32_t jit_pid)
{
    struct wanted_frame *wanted = &lookup->frames.items[number];
    jit_pid = wanted->is_general ? jit_pid : 0;
    if (!wanted->taken || wanted->jit_pid != jit_pid) {
        const struct frame_row *row = &lookup->frame_rows.items[wanted->row];
        struct frame frame = row->frame;
        frame.name = take_text(lookup, frame.name);
        frame.file = lookup->lines ? take_text(lookup, frame.file) : 0;
        frame.line = lookup->lines ? frame.line : 0;
        frame.module = take_module(lookup, row->module, jit_pid);
        wanted->frame = table_intern(&lookup->profile->frames, &frame);
        wanted->jit_pid = jit_pid;
        wanted->taken = true;
    }
    return wanted->frame;
}

// Returns the profile's stack for a node, or NONE. Only the callers that have not been taken yet cost anything.
static uint32_t take_node(struct lookup *lookup, uint32_t node, uint32_t jit_pid)
{
    struct taken_node *taken = lookup->taken_nodes;
    index_vector *pending = &lookup->pending_nodes;
    for (; node != EMPTY_STACK && (!taken[node].taken || taken[node].jit_pid != jit_pid);
         node = stack_at(&lookup->tree, node).caller)
        vector_push(pending, node);
    uint32_t stack = taken[node].stack;
    while (pending->count) {
        node = pending->items[--pending->count];
        uint32_t number = stack_at(&lookup->tree, node).frame;
        const struct wanted_frame *frame = &lookup->frames.items[number];
        if (!frame->found)
            stack = NONE;
        else if (stack != NONE && (lookup->inlined || !frame->inlined))
            stack = stack_push(&lookup->profile->stacks, stack, take_frame(lookup, number, jit_pid));
        taken[node] = (struct taken_node){stack, jit_pid, true};
    }
    return stack;
}

bool lookup_take_stack(struct lookup *lookup, uint32_t number, uint32_t jit_pid, struct sample_key *key)
{
    struct profile *profile = lookup->profile;
    const struct wanted_stack *wanted = &lookup->stacks.items[number];
    uint32_t stack = wanted->found ? take_node(lookup, wanted->node, jit_pid) : NONE;
    bool found = stack != NONE;
    key->stack = found ? stack : stack_push(&profile->stacks, EMPTY_STACK, profile_marker(profile, MISSING_NAME));
    key->end = found ? wanted->end : STACK_UNVERIFIED;
    return found;
}

uint32_t lookup_take_name(struct lookup *lookup, uint32_t number)
{
    const struct wanted_frame *wanted = &lookup->frames.items[number];
    return wanted->found ? take_text(lookup, lookup->frame_rows.items[wanted->row].frame.name)
                         : profile_string(lookup->profile, MISSING_NAME);
}

void lookup_free(struct lookup *lookup)
{
    table_free(&lookup->stacks);
    table_free(&lookup->frames);
    vector_free(&lookup->frame_rows);
    stack_tree_free(&lookup->tree);
    free(lookup->taken_nodes);
    vector_free(&lookup->pending_nodes);
    string_table_free(&lookup->strings);
}
