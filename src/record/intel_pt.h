// Recording Intel PT, which is left to `perf record`: this checks what that needs, and chooses its options.
#pragma once

#include "record/options.h"

bool asks_for_intel_pt(const struct record_options *options);

// As record() does. The output is a folder if the kernel is traced.
bool record_intel_pt(const struct record_options *options, struct record_result *result, struct error *error);
