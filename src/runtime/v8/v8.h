#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type v8_runtime;
