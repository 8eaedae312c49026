// Parses options as the FlameGraph scripts do: after one hyphen or two, in any case, and shortened to any start that is
// not ambiguous.
#pragma once

#include "base/error.h"
#include "base/vector.h"

// Exactly one of the four pointers is set, and receives the value. A list ends with a NULL name.
struct script_option {
    const char *name, *argument, *help;
    bool *flag;
    const char **text;
    long *integer;
    double *real;
};

// Stores the options among `arguments`, which ends with NULL, and appends the other words to `operands`.
bool parse_script_options(const struct script_option *options, char *const *arguments, string_vector *operands,
                          struct error *error);

// Lists the options on standard output, for --help.
void print_script_options(const struct script_option *options);
