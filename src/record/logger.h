// How the recorder speaks to its user while it runs.
#pragma once

#include "base/memory.h"

struct logger {
    void (*notice)(const char *format, ...) PRINTF_LIKE(1, 2);
    void (*warning)(const char *format, ...) PRINTF_LIKE(1, 2);
};
