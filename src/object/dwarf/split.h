// Opens split DWARF units, whose entries lie in a .dwo file or in a .dwp package of such files.
#pragma once

#include "object/dwarf/unit.h"

// Returns the unit in `file` that belongs to the loaded skeleton, or NULL. Close its `dwarf` after use. The names that
// it gave last as long as the file.
struct dwarf_unit *dwarf_open_split_unit(struct elf *file, const struct dwarf_unit *skeleton);
