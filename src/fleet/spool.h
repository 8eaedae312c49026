// A folder in which parcels wait for the server, within a cap on their size. One process at a time has it.
#pragma once

#include "base/arena.h"
#include "base/byte_buffer.h"
#include "base/error.h"

struct spool {
    char *folder;
    int lock;
    uint64_t cap; // in bytes
};

enum spool_state { SPOOL_OPEN, SPOOL_TAKEN, SPOOL_FAILED };

// Creates the folder, for its owner alone. Close it only if it is open.
enum spool_state spool_open(struct spool *spool, const char *folder, uint64_t cap, struct error *error);

// Makes room by dropping the oldest parcels, and counts those. The parcel is on the disk when this returns.
bool spool_add(const struct spool *spool, struct bytes parcel, size_t *dropped, struct error *error);

// Appends the paths of what is in the folder and matches the shell pattern, in order.
void spool_list(const struct spool *spool, const char *pattern, string_vector *paths, struct arena *arena);

// Sorted by name, they are in the order of their arrival.
#define SPOOLED_PARCELS "*.parcel.gz"

void spool_close(struct spool *spool);
