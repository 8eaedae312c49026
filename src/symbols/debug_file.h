// Finds the files that hold a binary's debug info. The target's `code` must be set. Each function returns NULL if it
// finds nothing, and the target's log owns the files that are found.
#pragma once

#include "object/dwarf/unit.h"
#include "symbols/file_search.h"

// Finds the separate debug file, by build id, debug link or debuginfod.
struct elf *debug_file_find(const struct search_target *target);

// Finds the supplementary file into which dwz has moved what several debug files share.
struct elf *debug_file_find_supplement(const struct search_target *target, struct elf *debug);

// Finds the .dwp package of split units.
struct elf *debug_file_find_package(const struct search_target *target, const struct elf *debug);

// Unpacks MiniDebugInfo, a compressed ELF file with the symbols that .dynsym lacks. The caller must close this one.
struct elf *debug_file_unpack_mini(struct elf *code);

// Finds the split unit of a loaded skeleton, in `package`, which may be NULL, or in its own .dwo file. Close the unit's
// `dwarf` after use.
struct dwarf_unit *debug_file_find_split_unit(const struct search_target *target, const struct elf *debug,
                                              struct elf *package, struct dwarf_unit *skeleton);
