// One function of --trace as the user has written it: a name, a pattern, or either after MODULE and a colon.
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <regex.h>

struct selector {
    char *text;   // all of it
    char *module; // or NULL
    const char *name;
    char *glob; // NULL unless the name has wildcards
    regex_t *expression;
    bool has_matched;
};

typedef VECTOR(struct selector) selector_vector;

// Appends the selectors of a list. Commas within brackets belong to a name.
bool selectors_add(selector_vector *selectors, const char *list, struct error *error);
void selectors_free(selector_vector *selectors);

bool selector_has_module(const struct selector *selector, const char *path);

// A demangled name, with the shorter forms that users write. A zeroed one is ready; free it after use.
struct function_name {
    text_buffer whole;
    text_buffer plain; // without its return type, its parameters and the suffix of a compiler's clone
    text_buffer bare;  // and without generic arguments
    bool is_cold_part;
};

void function_name_set(struct function_name *name, const char *symbol);
void function_name_free(struct function_name *name);

bool selector_matches(const struct selector *selector, const struct function_name *name);

// Returns how far a name is from what was asked for, in edits, or NONE if it is too far to suggest.
uint32_t selector_distance(const struct selector *selector, const struct function_name *name);
