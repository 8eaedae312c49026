// Describes the binaries and the JIT code of the module map as the profile's modules: which files named them, and
// what was wrong. Only those that have a frame are described.
#pragma once

#include "builder/context.h"
#include "symbols/symbolizer.h"

// The profile's module for one binary of the map.
struct binary_module {
    uint32_t module; // NONE until it is needed
    bool is_described;
    struct symbol_query *query; // NULL if no address in it was looked up
};

// Set `context`, and leave the rest zeroed. Others may read `logs` and `kallsyms`.
struct module_builder {
    const struct builder_context *context;
    VECTOR(struct binary_module) binaries;  // numbered as in the map, as far as needed
    VECTOR(const struct search_log *) logs; // of the modules described so far, with the files that they used
    const struct kallsyms_source *kallsyms; // the table that serves all kernel code described so far, or NULL
    index_vector jits;                      // the same; NONE until it is needed
};

// Returns the entry of the map's binary `number`. It is valid until the next call. This is for the frame builder.
struct binary_module *module_builder_entry(struct module_builder *modules, uint32_t number);

// Makes the map's binary `number` stand for a module that a reader has already added to the profile.
void module_builder_adopt(struct module_builder *modules, uint32_t number, uint32_t module);

// These return the profile's module, and describe it at the first call. The symbolizer must have run by then.
uint32_t module_builder_binary(struct module_builder *modules, uint32_t number);
uint32_t module_builder_jit(struct module_builder *modules, uint32_t number);

// Returns the profile's module for the frames of a language runtime.
uint32_t module_builder_runtime(struct module_builder *modules, const char *name);

void module_builder_free(struct module_builder *modules);
