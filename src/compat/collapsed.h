// Accumulates folded stacks and their counts, keeping each frame's text once.
#pragma once

#include "base/string_table.h"
#include "compat/perl.h"

#include <stdio.h>

// A zeroed one is empty.
struct collapsed {
    struct string_table names;  // a root's, or frames that each follow a semicolon
    struct string_table stacks; // arrays of those numbers, leaf first
    VECTOR(long double) counts; // by stack, from 1
};

// Adds `count` to a stack, which is given as numbers in `names`, leaf first.
void collapsed_add(struct collapsed *collapsed, const uint32_t *stack, size_t depth, long double count);

// Writes the sum of the parts, in the order of the stacks' text. It renumbers their names, so free them afterwards.
void write_collapsed(FILE *stream, struct collapsed *parts, size_t count);

void collapsed_free(struct collapsed *collapsed);
