#include "analysis/loops.h"

#include "base/sort.h"

// Each loop costs a walk over its body, so deep nests in generated code are cut off.
enum { MOST_STEPS = 50 * 1000 * 1000 };

struct edge {
    uint64_t node, neighbour;
};

typedef VECTOR(struct edge) edge_vector;

// The nodes are the instructions and one more, which stands for the jump tables.
struct flow_graph {
    uint32_t node_count;
    edge_vector forward, backward; // both sorted by node
    uint32_t *entered, *left;      // when a depth-first search reached and finished each node; 0 if it never did
};

static void add_edge(struct flow_graph *graph, uint32_t from, uint32_t to)
{
    vector_push(&graph->forward, (struct edge){from, to});
    vector_push(&graph->backward, (struct edge){to, from});
}

// The tables are not read, so an indirect jump may lead to any code that nothing else leads to.
static void add_edges(struct flow_graph *graph, const struct listing *listing)
{
    const struct listed_instruction *all = listing->instructions.items;
    uint32_t tables = graph->node_count - 1;
    AUTO_FREE bool *is_reached = allocate(graph->node_count, sizeof *is_reached);
    is_reached[0] = true;
    for (uint32_t i = 0; i < tables; i++) {
        if (all[i].target != NONE) {
            add_edge(graph, i, all[i].target);
            is_reached[all[i].target] = true;
        }
    }
    for (uint32_t i = 0; i < tables; i++) {
        if (!is_reached[i] && all[i].is_padding)
            continue;
        if (!is_reached[i])
            add_edge(graph, tables, i);
        if (all[i].jumps_indirectly)
            add_edge(graph, i, tables);
        if (all[i].goes_on && i + 1 < tables && all[i].address + all[i].size == all[i + 1].address) {
            add_edge(graph, i, i + 1);
            is_reached[i + 1] = true;
        }
    }
    vector_sort_by_number(&graph->forward);
    vector_sort_by_number(&graph->backward);
}

static size_t first_edge(const edge_vector *edges, uint64_t node)
{
    return count_below(edges->items, edges->count, sizeof *edges->items, node);
}

static bool is_edge_of(const edge_vector *edges, size_t edge, uint64_t node)
{
    return edge < edges->count && edges->items[edge].node == node;
}

static void search_from(struct flow_graph *graph, uint32_t root, uint32_t *clock)
{
    AUTO_FREE VECTOR(struct visit {
        uint32_t node;
        size_t next_edge;
    }) path = {0};
    graph->entered[root] = ++*clock;
    vector_push(&path, (struct visit){root, first_edge(&graph->forward, root)});
    while (path.count) {
        struct visit *top = vector_last(&path);
        if (!is_edge_of(&graph->forward, top->next_edge, top->node)) {
            graph->left[path.items[--path.count].node] = ++*clock;
            continue;
        }
        uint32_t next = (uint32_t)graph->forward.items[top->next_edge++].neighbour;
        if (!graph->entered[next]) {
            graph->entered[next] = ++*clock;
            vector_push(&path, (struct visit){next, first_edge(&graph->forward, next)});
        }
    }
}

static bool descends_from(const struct flow_graph *graph, uint64_t node, uint32_t ancestor)
{
    return graph->entered[node] >= graph->entered[ancestor] && graph->left[node] <= graph->left[ancestor];
}

// A loop's body is those descendants of its head that lead back to the head. `owners` marks the nodes that were taken.
static void collect_body(const struct flow_graph *graph, uint32_t head, uint32_t *owners, index_vector *body)
{
    body->count = 0;
    for (size_t done = 0; done <= body->count; done++) {
        uint32_t node = done ? body->items[done - 1] : head;
        for (size_t i = first_edge(&graph->backward, node); is_edge_of(&graph->backward, i, node); i++) {
            uint64_t before = graph->backward.items[i].neighbour;
            if (owners[before] != head && descends_from(graph, before, head)) {
                owners[before] = head;
                vector_push(body, (uint32_t)before);
            }
        }
    }
}

static int compare_loops(const void *first, const void *second)
{
    const struct loop *a = first, *b = second;
    int order = a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(b->last, a->last);
    order = order ? order : COMPARE(b->body.count, a->body.count);
    return order ? order : COMPARE(a->head, b->head);
}

loop_vector find_loops(const struct listing *listing, const struct instruction_costs *costs)
{
    uint32_t count = (uint32_t)listing->instructions.count, clock = 0;
    AUTO_FREE uint32_t *entered = allocate(count + 1, sizeof *entered), *left = allocate(count + 1, sizeof *left),
                       *owners = allocate_nones(count + 1);
    struct flow_graph graph = {count + 1, .entered = entered, .left = left};
    add_edges(&graph, listing);
    for (uint32_t node = 0; node < count; node++)
        if (!entered[node])
            search_from(&graph, node, &clock);
    loop_vector loops = {0};
    AUTO_FREE index_vector body = {0};
    size_t steps = 0;
    for (uint32_t head = 0; head < count && steps < MOST_STEPS; head++, steps += body.count) {
        collect_body(&graph, head, owners, &body);
        struct loop loop = {.first = head, .last = head, .head = head};
        for_each (node, &body) {
            if (*node == count)
                continue;
            vector_push(&loop.body, *node);
            loop.first = MIN(loop.first, *node);
            loop.last = MAX(loop.last, *node);
        }
        loop.cost = instruction_costs_of_set(costs, &loop.body);
        if (loop.cost.total.weight)
            vector_push(&loops, loop);
        else
            vector_free(&loop.body);
    }
    vector_free(&graph.forward);
    vector_free(&graph.backward);
    vector_sort(&loops, compare_loops);
    return loops;
}

void loops_free(loop_vector *loops)
{
    for_each (loop, loops)
        vector_free(&loop->body);
    vector_free(loops);
}
