// V8, as node 18 to 26 have it. JavaScript's frames lie on the native stack, so the sample's copy of the stack has
// them, and only the objects that name them are read from the running process.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type v8_runtime;
