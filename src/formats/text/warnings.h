// What perf writes to standard error, and `2>&1` mixes into a text.
#pragma once

#include "base/cursor.h"

// Where in the trimmed line one of perf's warnings begins, or NULL. Standard output is buffered and standard error is
// not, so a warning may begin in the middle of a line, whose rest then follows it.
const uint8_t *find_perf_warning(struct cursor line);
