// CPython 3.8 to 3.15. Its frames lie on the heap, so they are captured at the sample's moment (capture.h), named from
// their code objects (code_cache.h), and merged into the native stack at the calls of the evaluator that runs them.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type cpython_runtime;
