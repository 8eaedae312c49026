// HotSpot, the virtual machine of OpenJDK 11 to 25. Its frames lie on the native stack, so a sample's stack copy has
// them all. Only their names and the shapes of their code are read from the process, and those change seldom.
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type hotspot_runtime;
