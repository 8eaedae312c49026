// Names as other tools leave them in a text: mangled, or half demangled.
#pragma once

#include "base/text.h"

// Replaces the contents of `result` with the name that the same function has when it is read from a binary.
void finish_name(const char *name, text_buffer *result);
