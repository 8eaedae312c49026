// Shortens the demangled names of C++ and Rust functions.
#pragma once

#include "base/text.h"

// Replaces the contents of `result` with the name less its generic arguments, parameters and return type.
void short_name(const char *name, text_buffer *result);

// Returns the unqualified name: the end of a short name, after its namespaces and types.
const char *own_name(const char *short_name);
