#pragma once

// The library shows only the functions that it stands in for.
#define EXPORTED __attribute__((visibility("default")))

#define unlikely(condition) __builtin_expect(!!(condition), 0)
