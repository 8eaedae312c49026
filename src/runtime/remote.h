// Reads the memory of a process that runs on. What it finds may be garbage, or may have changed since the sample, so
// callers check every pointer, length and count that they read, and bound every loop.
#pragma once

#include "base/byte_buffer.h"

// Small reads go through a cache, which serves all processes. A zeroed cache is empty.
struct remote_cache {
    struct remote_block *blocks;
    uint64_t epoch;
};

struct remote {
    int descriptor; // of /proc/PID/mem, which stops working when the process ends or calls exec
    struct remote_cache *cache;
};

// Makes later reads see the memory as it is from now on.
static inline void remote_cache_forget(struct remote_cache *cache)
{
    cache->epoch++;
}

void remote_cache_free(struct remote_cache *cache);

// Reads `size` bytes. If any of them cannot be read, zeroes them all and returns false.
bool remote_read(const struct remote *remote, uint64_t address, void *into, size_t size);

// Reads past the cache. Returns false if any of the bytes cannot be read.
bool remote_read_afresh(const struct remote *remote, uint64_t address, void *into, size_t size);

// Whether a read at the address fails because the process has ended or called exec.
bool remote_has_ended(const struct remote *remote, uint64_t address);

// Returns an unsigned number of up to 8 bytes, or 0 if it cannot be read.
uint64_t remote_number(const struct remote *remote, uint64_t address, size_t size);

static inline uint64_t remote_word(const struct remote *remote, uint64_t address)
{
    return remote_number(remote, address, sizeof(uint64_t));
}

// Replaces the buffer's contents with `size` bytes, which the caller has bounded. After a failure the buffer is empty.
bool remote_read_buffer(const struct remote *remote, uint64_t address, size_t size, byte_buffer *buffer);
