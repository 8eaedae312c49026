// The sampled blocks and the anonymous mappings that one process holds. It turns the addresses of releases into the
// samples that they end. Its memory follows what is live.
#pragma once

#include "base/table.h"
#include "formats/perf/heap_log.h"

struct live_block {
    uint64_t address, size;
    uint64_t time;    // at which it was obtained
    uint64_t sample;  // the time that its sample has in the file
    uint64_t weight;  // the bytes that it stands for; 0 for a mapping that is no sample
    bool is_reserved; // It is a mapping that cannot be accessed, and so holds no memory.
};

// Set `pid` and `log`, and leave the rest zeroed.
struct live_blocks {
    uint32_t pid;
    heap_entry_vector *log;          // gets an entry for each release
    TABLE(struct live_block) blocks; // A block that has been freed keeps its item, with a time of 0, for a while.
    size_t live_count;
    VECTOR(struct live_block) mappings; // by address; they do not overlap
};

// Whatever still has the block's address is released first.
void live_blocks_add(struct live_blocks *live, struct live_block block);
void live_blocks_add_mapping(struct live_blocks *live, struct live_block mapping);

// These release nothing that was obtained after `time`, since a release may be reported late. The second returns
// whether any of the range held memory.
void live_blocks_release(struct live_blocks *live, uint64_t address, uint64_t time);
bool live_blocks_unmap(struct live_blocks *live, uint64_t address, uint64_t size, uint64_t time);

// Makes the reserved parts of a range into parts of one new mapping, each with its share of the weight. Returns the sum
// of those shares.
uint64_t live_blocks_commit(struct live_blocks *live, struct live_block range);

// Releases the mapped parts of a range, and keeps them as reserved.
void live_blocks_decommit(struct live_blocks *live, struct live_block range);

// Forgets all, without entries, and leaves the set ready for use.
void live_blocks_free(struct live_blocks *live);
