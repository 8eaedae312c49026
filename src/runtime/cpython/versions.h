// Recognises a CPython binary, and finds its version and layout from the file alone. It may be stripped.
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/runtime.h"

// Returns false if the binary is not CPython. Otherwise sets its name, and either its problem or `target`, whose
// addresses are those of the ELF file.
bool cpython_identify(struct runtime_binary *binary, struct cpython_target *target);

// Returns the symbol that the binary exports or keeps under this name. Its address is 0 if there is none.
struct elf_symbol cpython_symbol(struct elf *elf, const char *name);
