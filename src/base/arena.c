#include "base/arena.h"

enum { FIRST_BLOCK_SIZE = 1 << 10, LARGEST_BLOCK_SIZE = 1 << 20 };

struct arena_block {
    struct arena_block *previous;
    uint64_t data[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (!arena->next || size > arena->available) {
        arena->next_block_size = MIN(MAX(arena->next_block_size * 2, FIRST_BLOCK_SIZE), LARGEST_BLOCK_SIZE);
        arena->available = MAX(size, arena->next_block_size);
        struct arena_block *block = allocate(1, sizeof *block + arena->available);
        block->previous = arena->blocks;
        arena->blocks = block;
        arena->next = (char *)block->data;
    }
    void *memory = arena->next;
    arena->next += size;
    arena->available -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *string = format_own_arguments(format);
    return arena_copy_string(arena, string);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    while (other->blocks) {
        struct arena_block *block = other->blocks;
        other->blocks = block->previous;
        block->previous = arena->blocks;
        arena->blocks = block;
    }
    *other = (struct arena){0};
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
