// Options as the FlameGraph scripts take them: after one hyphen or two, in any case, and shortened to any start that is
// not ambiguous.
#pragma once

#include "base/error.h"
#include "base/vector.h"

// Just one of the pointers is set. A list ends with a NULL name.
struct script_option {
    const char *name, *argument, *help;
    bool *flag;
    const char **text;
    long *integer;
    double *real;
};

bool parse_script_options(const struct script_option *options, char *const *arguments, string_vector *operands,
                          struct error *error);
void print_script_options(const struct script_option *options);
