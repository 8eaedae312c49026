// Finds the snapshots of earlier recordings, so that a binary is on the disk once however often it is recorded.
//
// The cache is a folder of hard links for each user. It works only on its own file system, so the symbols folders
// beside the new one are searched too.
#pragma once

#include "symbols/symbols_folder.h"

struct snapshot_cache {
    char *folder;           // NULL if there is none on the symbols folder's file system
    string_vector siblings; // other recordings' symbols folders
    struct arena arena;
};

// Cannot fail: without a cache, snapshots are only shared less.
void snapshot_cache_open(struct snapshot_cache *cache, const struct symbols_folder *symbols);

// Appends the paths at which the entry `name` may lie, if it is a snapshot of the file that has the status `source`.
// Nothing about them has been checked. The paths live as long as the cache.
void snapshot_cache_list(struct snapshot_cache *cache, const char *name, const struct stat *source,
                         string_vector *paths);

// Offers the symbols folder's entry `name` to later recordings.
void snapshot_cache_add(struct snapshot_cache *cache, const struct symbols_folder *symbols, const char *name,
                        const struct stat *source);

// Removes the links to snapshots that no recording has any more, and frees the cache. A zeroed one may be closed.
void snapshot_cache_close(struct snapshot_cache *cache);
