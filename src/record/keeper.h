// Holds on to what would vanish before it can be used for naming, and saves it in OUTPUT.symbols at the end.
#pragma once

#include "perfdata/recording.h"
#include "record/voice.h"
#include "stacks/catalog.h"

// A process that has JIT code. The descriptors outlast it, and its container.
struct jit_process {
    uint32_t pid, inner_pid;
    uid_t owner;
    int directory, map, dump; // its /tmp, and the files; -1 until they are there
    uint64_t map_read;        // how far the map has been searched for trampolines
    bool is_jvm;
};

struct keeper {
    struct recording *recording;
    struct catalog *catalog;
    const struct voice *voice;
    size_t mappings_seen;
    VECTOR(struct jit_process) processes;
    VECTOR(bool) perishable; // by binary
    struct bytes kallsyms;   // empty if the kernel is not recorded
    bool saved;
};

// Call this after each update of the catalog. Returns whether a JIT table has grown.
bool keeper_update(struct keeper *keeper);

void keeper_ask_jvms(struct keeper *keeper);

// `used` says by binary whether a sample had it. The first, which fills the header's feature, must precede the second.
void keeper_list_build_ids(struct keeper *keeper, const bool *used, byte_buffer *feature);
void keeper_save(struct keeper *keeper, const char *output, const bool *used);

// Deletes the maps of those processes that have ended.
void keeper_remove_maps(const struct keeper *keeper);

void keeper_free(struct keeper *keeper);
