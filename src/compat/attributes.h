// Reads the file of flamegraph.pl's --nameattr, whose lines are a function's name and KEY=VALUE pairs, separated by
// tabs.
#pragma once

#include "base/error.h"
#include "base/string_table.h"
#include "compat/perl.h"

enum attribute {
    ATTRIBUTE_HREF,
    ATTRIBUTE_TARGET,
    ATTRIBUTE_LINK_EXTRA,
    ATTRIBUTE_ID,
    ATTRIBUTE_CLASS,
    ATTRIBUTE_GROUP_EXTRA,
    ATTRIBUTE_TITLE,
    ATTRIBUTE_COUNT
};

struct attribute_values {
    const char *values[ATTRIBUTE_COUNT]; // NULL where there is none
};

// A zeroed one is empty.
struct attributes {
    struct string_table names;
    VECTOR(struct attribute_values) list; // by name, from 0
};

bool attributes_read(struct attributes *attributes, const char *path, struct error *error);

// Returns a function's attributes, which last until attributes_free().
struct attribute_values attributes_of(struct attributes *attributes, struct cursor name);
void attributes_free(struct attributes *attributes);
