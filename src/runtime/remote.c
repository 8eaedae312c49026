#include "runtime/remote.h"

#include <unistd.h>

// A read of a block costs little more than its system call.
enum { BLOCK_SIZE = 1024, BLOCK_BITS = 8 };

struct remote_block {
    uint64_t address, epoch;
    int descriptor;
    bool is_filled, is_readable;
    uint8_t bytes[BLOCK_SIZE];
};

bool remote_read_afresh(const struct remote *remote, uint64_t address, void *into, size_t size)
{
    return address <= INT64_MAX && pread(remote->descriptor, into, size, (off_t)address) == (ssize_t)size;
}

// The file of a process that has ended is empty, whereas a hole in a living one's memory is an error.
bool remote_has_ended(const struct remote *remote, uint64_t address)
{
    return remote->descriptor < 0 || pread(remote->descriptor, &(uint8_t){0}, 1, (off_t)address) == 0;
}

static const struct remote_block *block_at(const struct remote *remote, uint64_t address)
{
    struct remote_cache *cache = remote->cache;
    if (!cache->blocks)
        cache->blocks = allocate(1 << BLOCK_BITS, sizeof *cache->blocks);
    struct remote_block *block = &cache->blocks[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BLOCK_BITS)];
    if (!block->is_filled || block->address != address || block->epoch != cache->epoch ||
        block->descriptor != remote->descriptor) {
        block->address = address;
        block->epoch = cache->epoch;
        block->descriptor = remote->descriptor;
        block->is_filled = true;
        block->is_readable = remote_read_afresh(remote, address, block->bytes, BLOCK_SIZE);
    }
    return block;
}

static bool read_cached(const struct remote *remote, uint64_t address, uint8_t *into, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % BLOCK_SIZE;
        const struct remote_block *block = block_at(remote, address + done - offset);
        if (!block->is_readable)
            return false;
        part = MIN(size - done, BLOCK_SIZE - offset);
        memcpy(into + done, block->bytes + offset, part);
    }
    return true;
}

bool remote_read(const struct remote *remote, uint64_t address, void *into, size_t size)
{
    bool is_read = (size <= BLOCK_SIZE ? read_cached(remote, address, into, size)
                                       : remote_read_afresh(remote, address, into, size));
    if (!is_read)
        memset(into, 0, size);
    return is_read;
}

uint64_t remote_number(const struct remote *remote, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    size = MIN(size, sizeof bytes);
    remote_read(remote, address, bytes, size);
    struct cursor cursor = cursor_over((struct bytes){bytes, size}, false);
    return read_sized(&cursor, size);
}

bool remote_read_buffer(const struct remote *remote, uint64_t address, size_t size, byte_buffer *buffer)
{
    buffer->count = 0;
    vector_reserve(buffer, size + 1);
    bool is_read = remote_read(remote, address, buffer->items, size);
    buffer->count = is_read ? size : 0;
    return is_read;
}

void remote_cache_free(struct remote_cache *cache)
{
    free(cache->blocks);
    cache->blocks = NULL;
}
