// Errors are values. A message names the file, the cause and, where there is one, the remedy.
#pragma once

#include "base/memory.h"

struct error {
    char message[2048];
};

void error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

// For `return fail(error, ...)`.
#define fail(...) (error_set(__VA_ARGS__), false)
