// Finding a binary's debug info, wherever it lives.
#pragma once

#include "object/dwarf/unit.h"
#include "symbols/binary.h"

// Sets `debug`, `mini_debug`, `supplement` and `package`, for a binary whose code has been found.
void find_debug_files(struct binary *binary);

// The split unit of a loaded skeleton, from the package or its own .dwo file, or NULL. Close its `dwarf` after use.
struct dwarf_unit *find_split_unit(struct binary *binary, struct dwarf_unit *skeleton);
