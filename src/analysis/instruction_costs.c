#include "analysis/instruction_costs.h"

static bool is_on_path(const struct stack_tree *paths, uint32_t path, uint32_t instruction)
{
    while (path != EMPTY_STACK && stack_at(paths, path).frame != instruction)
        path = stack_at(paths, path).caller;
    return path != EMPTY_STACK;
}

struct instruction_costs instruction_costs_of(const struct profile *profile, const uint32_t *instructions, size_t count)
{
    struct instruction_costs costs = {cost_by_row(profile, instructions, count), .count = count};
    stack_tree_init(&costs.paths);
    AUTO_FREE uint32_t *paths = allocate(profile->stacks.nodes.count, sizeof *paths);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        uint32_t path = paths[node.caller], instruction = instructions[node.frame];
        bool is_new = instruction != NONE && !is_on_path(&costs.paths, path, instruction);
        paths[stack] = is_new ? stack_push(&costs.paths, path, instruction) : path;
        costs.is_recursive |= is_new && path != EMPTY_STACK;
    }
    costs.path_totals = allocate(costs.paths.nodes.count, sizeof *costs.path_totals);
    for_each (sample, &profile->samples)
        amount_add(&costs.path_totals[paths[sample->key.stack]], sample->amount);
    include_callees(&costs.paths, costs.path_totals);
    return costs;
}

static struct amount count_samples_once(const struct instruction_costs *costs, const index_vector *set)
{
    AUTO_FREE bool *is_member = allocate(costs->count, sizeof *is_member);
    AUTO_FREE bool *is_counted = allocate(costs->paths.nodes.count, sizeof *is_counted);
    for_each (instruction, set)
        is_member[*instruction] = true;
    struct amount total = {0};
    for (uint32_t path = 1; path < costs->paths.nodes.count; path++) {
        struct stack_node node = stack_at(&costs->paths, path);
        is_counted[path] = is_counted[node.caller] || is_member[node.frame];
        if (is_counted[path] && !is_counted[node.caller])
            amount_add(&total, costs->path_totals[path]);
    }
    return total;
}

struct cost instruction_costs_of_set(const struct instruction_costs *costs, const index_vector *set)
{
    struct cost sum = {0};
    size_t sampled = 0;
    for_each (instruction, set) {
        amount_add(&sum.self, costs->each[*instruction].self);
        amount_add(&sum.total, costs->each[*instruction].total);
        sampled += costs->each[*instruction].total.count > 0;
    }
    // Instructions that called nothing share no samples.
    if (costs->is_recursive && sampled > 1 && sum.total.count > sum.self.count)
        sum.total = count_samples_once(costs, set);
    return sum;
}

struct cost instruction_costs_of_range(const struct instruction_costs *costs, uint32_t first, uint32_t end)
{
    AUTO_FREE index_vector set = {0};
    for (uint32_t instruction = first; instruction < end; instruction++)
        vector_push(&set, instruction);
    return instruction_costs_of_set(costs, &set);
}

void instruction_costs_free(struct instruction_costs *costs)
{
    free(costs->each);
    stack_tree_free(&costs->paths);
    free(costs->path_totals);
}
