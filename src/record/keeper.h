// Holds on to what would vanish before it can be used for naming, and saves it in OUTPUT.symbols at the end.
#pragma once

#include "perfdata/recording.h"
#include "record/jit_files.h"

struct keeper {
    struct recording *recording;
    struct catalog *catalog;
    const struct voice *voice;
    size_t mappings_seen;
    struct jit_files jit;
    VECTOR(bool) perishable; // by binary
    struct bytes kallsyms;   // empty if the kernel is not recorded
};

// Call this after each update of the catalog. Returns whether a JIT table has grown.
bool keeper_update(struct keeper *keeper);

// `used` says by binary whether a sample had it. The first, which fills the header's feature, must precede the second.
void keeper_list_build_ids(struct keeper *keeper, const bool *used, byte_buffer *feature);
void keeper_save(struct keeper *keeper, const char *output, const bool *used);

void keeper_free(struct keeper *keeper);
