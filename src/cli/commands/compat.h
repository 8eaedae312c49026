// `perflame compat` stands in for the FlameGraph scripts. So does a link to perflame that has a script's name.
#pragma once

#include <stdbool.h>

// Returns whether this is a script's name, such as "flamegraph", with or without .pl.
bool is_script_name(const char *name);

// Runs a script and returns the exit status. `arguments` starts with the script's name or path, and ends with NULL.
int run_script(char *const *arguments);
