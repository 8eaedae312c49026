// Reads the .cpuprofile of V8, as `node --cpu-prof` and Chrome's DevTools save it. It is a tree of calls, and the node
// of each sample. Times are in microseconds.
#include "formats/exchange/json.h"
#include "runtime/perf_map/script_name.h"

#include <math.h>

struct node {
    uint32_t id, parent; // `parent` is an id, or NONE
    uint32_t location;   // NONE for the root
    uint32_t stack;      // NONE until it is needed
    uint64_t hits;
    bool is_idle;
};

struct cpuprofile_reader {
    struct exchange *exchange;
    TABLE(struct node) nodes;
    text_buffer function, url, name;
    uint64_t idle_count;
};

static bool recognises(struct bytes content)
{
    return json_format_of(content) == JSON_CPUPROFILE;
}

// Nodes may be named before they are described.
static struct node *node_at(struct cpuprofile_reader *reader, struct cursor id)
{
    uint32_t key = json_index_of(id, NONE);
    size_t known = reader->nodes.count;
    struct node *node = table_entry(&reader->nodes, &key);
    if (key == NONE)
        exchange_report_damage(reader->exchange, id.next, "the id of a node should be here");
    if (reader->nodes.count > known)
        *node = (struct node){key, NONE, NONE, .stack = NONE};
    return node;
}

// The names are those that the recorder gives. `first_line` is what the file calls a script's first line.
static void name_node(struct cpuprofile_reader *reader, struct node *node, const struct json_object *call,
                      int first_line)
{
    struct profile *profile = reader->exchange->profile;
    const char *function = json_text_of(json_get(call, "functionName"), &reader->function),
               *file = script_path(json_text_of(json_get(call, "url"), &reader->url));
    uint32_t line = json_index_of(json_get(call, "lineNumber"), NONE - 1);
    line = line == NONE || !*file ? 0 : line + (first_line == 0);
    node->is_idle = equal_strings(function, "(idle)");
    if (equal_strings(function, "(root)"))
        return;
    text_cut(&reader->name, 0);
    script_name_add(&reader->name, *function ? function : ANONYMOUS_FUNCTION, file, *function ? 0 : line, 0);
    struct frame frame = {profile_string(profile, reader->name.items), NONE, profile_string(profile, file), line,
                          .kind = FRAME_JIT};
    node->location = exchange_named_location(reader->exchange, &frame, 1);
}

// Before 2016 the children were nested in their parents. JSON's limit on nesting bounds the recursion.
static struct cursor read_node(struct cpuprofile_reader *reader, struct cursor text)
{
    CLEANUP(arena_free) struct arena arena = {0};
    struct json_object object = json_object_of(text, &arena),
                       call = json_object_of(json_get(&object, "callFrame"), &arena);
    struct cursor id = json_get(&object, "id"), parent = json_get(&object, "parent");
    if (json_get(&object, "selfSize").next)
        exchange_fail(reader->exchange, ERROR_NOT_A_PROFILE, "it is a heap profile of V8, which we do not read");
    if (!cursor_left(&id))
        exchange_report_damage(reader->exchange, text.next, "this node lacks its id");
    struct node *node = node_at(reader, id);
    uint32_t own = node->id;
    name_node(reader, node, call.count ? &call : &object, !call.count);
    node->hits = json_index_of(json_get(&object, "hitCount"), NONE);
    node->hits = node->hits == NONE ? 0 : node->hits;
    if (cursor_left(&parent))
        node->parent = json_index_of(parent, NONE);
    struct json_items children = json_items_of(json_get(&object, "children"));
    for (struct cursor child; !reader->exchange->failed && json_next_item(&children, &child);)
        node_at(reader, json_starts_with(child, '{') ? read_node(reader, child) : child)->parent = own;
    return id;
}

static uint32_t stack_of(struct cpuprofile_reader *reader, uint32_t number, const uint8_t *place)
{
    struct node *nodes = reader->nodes.items;
    AUTO_FREE index_vector path = {0};
    for (; number != NONE && nodes[number].stack == NONE; number = table_find(&reader->nodes, &nodes[number].parent)) {
        if (path.count == reader->nodes.count || (nodes[number].location == NONE && nodes[number].parent != NONE)) {
            exchange_report_damage(reader->exchange, place, "its nodes do not form a tree");
            return EMPTY_STACK;
        }
        vector_push(&path, number);
    }
    uint32_t stack = number == NONE ? EMPTY_STACK : nodes[number].stack;
    while (path.count) {
        struct node *node = &nodes[path.items[--path.count]];
        stack = node->stack =
            node->location == NONE ? stack : stack_push(reader->exchange->stacks, stack, node->location);
    }
    return stack;
}

static void add_row(struct cpuprofile_reader *reader, uint32_t node, const uint8_t *place, struct exchange_row row)
{
    reader->idle_count += reader->nodes.items[node].is_idle ? row.amount.count : 0;
    row.stack = stack_of(reader, node, place);
    if (row.amount.count && !reader->nodes.items[node].is_idle)
        vector_push(&reader->exchange->rows, row);
}

static uint64_t nanoseconds_in(double microseconds)
{
    return microseconds > 0 ? (uint64_t)llround(fmin(microseconds * 1e3, 0x1p62)) : 0;
}

// A sample lasts until the next. V8's times can step back a little, and the last sample has no known end.
static void read_samples(struct cpuprofile_reader *reader, const struct json_object *root)
{
    struct exchange *exchange = reader->exchange;
    struct cursor deltas = json_get(root, "timeDeltas"), sample, step;
    struct json_items samples = json_items_of(json_get(root, "samples")),
                      steps = json_items_of(cursor_left(&deltas) ? deltas : json_get(root, "timestamps"));
    double clock = fmax(json_number_of(json_get(root, "startTime")), 0);
    uint64_t time = 0;
    for (size_t open_row = SIZE_MAX; !exchange->failed && json_next_item(&samples, &sample);) {
        uint32_t node = table_find(&reader->nodes, &(uint32_t){json_index_of(sample, NONE)});
        if (node == NONE || !json_next_item(&steps, &step) || isnan(json_number_of(step))) {
            exchange_report_damage(exchange, sample.next, "this sample lacks its node or its time");
            return;
        }
        clock = json_number_of(step) + (cursor_left(&deltas) ? clock : 0);
        time = MAX(time, nanoseconds_in(clock));
        if (open_row < exchange->rows.count)
            exchange->rows.items[open_row].amount.weight = time - exchange->rows.items[open_row].time;
        open_row = exchange->rows.count;
        add_row(reader, node, sample.next, (struct exchange_row){time, .amount = {0, 1}});
    }
}

static void read_profile(struct exchange *exchange)
{
    struct cpuprofile_reader reader = {.exchange = exchange};
    CLEANUP(arena_free) struct arena arena = {0};
    struct json_object root = exchange_parse_json(exchange, &arena);
    struct json_items nodes = json_items_of(json_get(&root, "nodes"));
    for (struct cursor node; !exchange->failed && json_next_item(&nodes, &node);)
        read_node(&reader, node);
    if (json_starts_with(json_get(&root, "head"), '{'))
        read_node(&reader, json_get(&root, "head"));
    struct json_items samples = json_items_of(json_get(&root, "samples"));
    exchange->has_times = json_next_item(&samples, &(struct cursor){0}); // Otherwise the nodes' hit counts serve.
    exchange->event = "a V8 profile";
    exchange->unit = exchange->has_times ? "nanoseconds" : "samples";
    exchange->kind = EVENT_ON_CPU;
    read_samples(&reader, &root);
    for (uint32_t i = 0; !exchange->has_times && !exchange->failed && i < reader.nodes.count; i++)
        add_row(&reader, i, NULL,
                (struct exchange_row){.amount = {reader.nodes.items[i].hits, reader.nodes.items[i].hits}});
    if (reader.idle_count && !exchange->failed)
        profile_note(exchange->profile, NOTE_NOTICE, "%s: leaving out %s sample%s in which V8 was idle",
                     exchange->input->name, with_commas(reader.idle_count).text, plural(reader.idle_count));
    exchange_check_event(exchange);
    table_free(&reader.nodes);
    vector_free(&reader.function);
    vector_free(&reader.url);
    vector_free(&reader.name);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_profile, error);
}

const struct format_reader cpuprofile_format = {recognises, load};
