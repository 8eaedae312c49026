// Finds a program as a shell does, and gives a shell's exit status for one that cannot be run.
#pragma once

#include "base/error.h"

// Looks for `name` on the PATH, unless it has a slash. Returns 0 if it can be executed, or else an errno: ENOENT if
// there is no such file.
int program_search(const char *name);

// Returns the path of that program, as a string to free(); or NULL.
char *program_find(const char *name);

// Explains why executing `name` failed with `error_number`. Returns the exit status: 127 if the program is missing, and
// otherwise 126.
int program_explain_failure(const char *name, int error_number, struct error *error);
