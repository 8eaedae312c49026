// A version is the root of a treap of boundaries: each node gives the value from its address up to the next node's.
// Updates copy the path that they change.
#include "base/range_map.h"

#include "base/hash.h"

struct range_node {
    uint64_t address;
    uint32_t value, priority;
    union { // node numbers count from 1
        struct {
            uint32_t below, above;
        };
        uint32_t children[2];
    };
};

struct halves {
    uint32_t below, above;
};

static struct range_node *node_at(const struct range_maps *maps, uint32_t number)
{
    return &maps->nodes.items[number - 1];
}

static uint32_t add_node(struct range_maps *maps, struct range_node node)
{
    if (maps->nodes.count >= NONE - 1)
        out_of_memory();
    vector_push(&maps->nodes, node);
    return (uint32_t)maps->nodes.count;
}

static uint32_t add_boundary(struct range_maps *maps, uint64_t address, uint32_t value)
{
    // Seeded with where the maps lie in memory, so that no input can choose the tree's depth.
    uint32_t priority = (uint32_t)XXH3_64bits_withSeed(&address, sizeof address, (uintptr_t)maps);
    return add_node(maps, (struct range_node){.address = address, .value = value, .priority = priority});
}

static uint32_t writable(struct range_maps *maps, uint32_t number)
{
    return number > maps->frozen ? number : add_node(maps, *node_at(maps, number));
}

// `above` gets the boundaries from `address` on.
static struct halves split(struct range_maps *maps, uint32_t root, uint64_t address)
{
    if (!root)
        return (struct halves){0};
    root = writable(maps, root);
    struct range_node node = *node_at(maps, root);
    if (node.address < address) {
        struct halves halves = split(maps, node.above, address);
        node_at(maps, root)->above = halves.below;
        return (struct halves){root, halves.above};
    }
    struct halves halves = split(maps, node.below, address);
    node_at(maps, root)->below = halves.above;
    return (struct halves){halves.below, root};
}

static uint32_t merge(struct range_maps *maps, uint32_t below, uint32_t above)
{
    if (!below || !above)
        return below | above;
    if (node_at(maps, below)->priority > node_at(maps, above)->priority) {
        below = writable(maps, below);
        uint32_t child = merge(maps, node_at(maps, below)->above, above);
        node_at(maps, below)->above = child;
        return below;
    }
    above = writable(maps, above);
    uint32_t child = merge(maps, below, node_at(maps, above)->below);
    node_at(maps, above)->below = child;
    return above;
}

uint32_t range_map_set(struct range_maps *maps, uint32_t version, struct range range)
{
    if (range.start >= range.end)
        return version;
    struct range following = range_map_find(maps, version, range.end);
    struct halves at_start = split(maps, version, range.start);
    struct halves at_end = split(maps, at_start.above, range.end);
    uint32_t middle = add_boundary(maps, range.start, range.value);
    if (following.start != range.end)
        middle = merge(maps, middle, add_boundary(maps, range.end, following.value));
    return merge(maps, merge(maps, at_start.below, middle), at_end.above);
}

struct range range_map_find(const struct range_maps *maps, uint32_t version, uint64_t address)
{
    // Indexing, unlike a branch, is never mispredicted.
    const struct range_node *nearest[] = {&(struct range_node){.address = UINT64_MAX},
                                          &(struct range_node){.value = NONE}};
    while (version) {
        const struct range_node *node = node_at(maps, version);
        bool is_above = node->address <= address;
        nearest[is_above] = node;
        version = node->children[is_above];
    }
    return (struct range){nearest[1]->address, nearest[0]->address, nearest[1]->value};
}

void range_map_flatten(const struct range_maps *maps, uint32_t version, flat_range_map *flat)
{
    for (; version; version = node_at(maps, version)->above) {
        const struct range_node *node = node_at(maps, version);
        range_map_flatten(maps, node->below, flat);
        vector_push(flat, (struct boundary){node->address, node->value});
    }
}

void range_maps_free(struct range_maps *maps)
{
    vector_free(&maps->nodes);
    maps->frozen = 0;
}

void history_add(history *values, uint64_t time, uint32_t value)
{
    if (values->count && vector_last(values)->time == time)
        vector_last(values)->value = value;
    else
        vector_push(values, (struct dated_value){time, value});
}
