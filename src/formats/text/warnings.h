// Recognises the warnings that perf writes to standard error, and that `2>&1` mixes into a text.
#pragma once

#include "base/cursor.h"

// Returns where in a trimmed line one of perf's warnings begins, or NULL. Standard output is buffered and standard
// error is not, so a warning may begin in the middle of a line, whose rest then follows it.
const uint8_t *find_perf_warning(struct cursor line);
