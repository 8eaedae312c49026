// A radix sort by a 64-bit key. A long list takes a fraction of qsort()'s time.
#pragma once

#include "base/vector.h"

// Orders items by their first field, a uint64_t. Equal items keep their order.
void sort_by_number(void *items, size_t count, size_t item_size);

#define vector_sort_by_number(vector) sort_by_number((vector)->items, (vector)->count, sizeof *(vector)->items)
