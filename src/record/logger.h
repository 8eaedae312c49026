// The log callbacks through which the recorder speaks to its user. They may be called on any thread.
#pragma once

#include "base/memory.h"

struct logger {
    void (*notice)(const char *format, ...) PRINTF_LIKE(1, 2);
    void (*warning)(const char *format, ...) PRINTF_LIKE(1, 2);
};
