#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type cpython_runtime;
