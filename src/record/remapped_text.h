// Recognizes a file's code that a process has moved into anonymous memory at the same address, as libraries for huge
// pages do. The kernel then reports it as it does JIT code.
#pragma once

#include "process/tasks.h"

// `neighbour` is a mapping of the file at `path`, and shows where the file was loaded. Returns true if the process has
// that file's code within `*mapping`, and then narrows the mapping to the code and sets its offset.
bool remapped_text_find(uint32_t pid, const char *path, const struct mapping *neighbour, struct mapping *mapping);
