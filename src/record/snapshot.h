// Puts one ELF file into a symbols folder, so that it survives the deletion or the overwriting of its original.
#pragma once

#include "object/elf.h"
#include "record/snapshot_cache.h"

enum snapshot_result {
    SNAPSHOT_KEPT,
    SNAPSHOT_PARTIAL, // it is too large to copy and cannot be linked, so some of its code or debug info is not kept
    SNAPSHOT_CHANGED, // it was overwritten before it could be copied
    SNAPSHOT_FAILED,  // the folder cannot be written, and the error says why
};

// Saves `elf` as the entry `name` in the cheapest way that works: as a link to an earlier snapshot, a reflink, or a
// copy that follows snapshot_plan.h. A partial copy gets a hard link to the original beside it.
//
// The pages of `elf` are then mapped from the snapshot, so that they no longer change with the original. Other threads
// may read them throughout.
enum snapshot_result snapshot_take(const struct symbols_folder *symbols, struct snapshot_cache *cache, const char *name,
                                   const struct elf *elf, struct error *error);
