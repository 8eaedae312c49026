// A spool is a folder in which upload batches wait for the server, within a cap on their size. One process at a time
// holds its lock.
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

// Creates the folder for its owner alone, and locks it. Close the spool only after SPOOL_OPEN.
enum spool_state spool_open(struct spool *spool, const char *folder, uint64_t cap, struct error *error);

// Stores a batch, which is on the disk when this returns. It makes room by dropping the oldest batches, and counts
// those in `dropped`.
bool spool_add(const struct spool *spool, struct bytes batch, size_t *dropped, struct error *error);

// Appends the paths of what is in the folder and matches the shell pattern, in order.
void spool_list(const struct spool *spool, const char *pattern, string_vector *paths, struct arena *arena);

// The pattern of the batches' names, which sort in the order of their arrival.
#define SPOOLED_BATCHES "*.parcel.gz"

void spool_close(struct spool *spool);
