// Names the address of a static variable. A recording has only the mappings of code, but a binary's data lies at a
// fixed distance behind that.
#pragma once

#include "process/module_map.h"

// Appends "name" or "name+0x28". Returns false if no symbol covers the address. `space` is a version in the tasks'
// `spaces`. It searches a whole symbol table, so the caller should keep the answer.
bool add_data_symbol(text_buffer *name, const struct module_map *module_map, uint32_t space, uint64_t address);
