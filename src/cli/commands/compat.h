// The FlameGraph scripts, also through links that have their names.
#pragma once

#include <stdbool.h>

// "flamegraph" and its like, with or without .pl.
bool is_script_name(const char *name);

// `arguments` starts with such a name, or a path that ends in one, and ends with NULL. Returns the exit status.
int run_script(char *const *arguments);
