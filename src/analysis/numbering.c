#include "analysis/numbering.h"

void numbering_init(struct numbering *numbering, size_t count)
{
    *numbering = (struct numbering){.numbers = allocate_nones(count)};
}

void numbering_reset(struct numbering *numbering)
{
    for_each (item, &numbering->items)
        numbering->numbers[*item] = NONE;
    numbering->items.count = 0;
}

void numbering_free(struct numbering *numbering)
{
    free(numbering->numbers);
    vector_free(&numbering->items);
}

uint32_t number_stack(struct numbering *numbering, const struct stack_tree *tree, uint32_t stack)
{
    size_t count = 0;
    for (uint32_t node = stack; node != EMPTY_STACK && numbering->numbers[node] == NONE; count++)
        node = stack_at(tree, node).caller;
    vector_reserve(&numbering->items, count);
    uint32_t number = (uint32_t)(numbering->items.count += count);
    for (uint32_t node = stack; count-- > 0; node = stack_at(tree, node).caller) {
        numbering->numbers[node] = --number;
        numbering->items.items[number] = node;
    }
    return numbering->numbers[stack];
}
