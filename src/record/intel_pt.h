// Records Intel PT by running `perf record`, after checking what that needs and choosing its options.
#pragma once

#include "record/options.h"

// Whether one of the events is intel_pt.
bool asks_for_intel_pt(const struct record_options *options);

// Records and fails as record() does. The output is a folder if the kernel is traced.
bool record_intel_pt(const struct record_options *options, struct record_result *result, struct error *error);
