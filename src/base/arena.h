// An arena holds many small allocations that never move and are freed together. A zeroed arena is empty.
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t available, next_block_size;
};

// Returns zeroed memory that is aligned to 8 bytes. Like all below, it lasts until arena_free().
void *arena_allocate(struct arena *arena, size_t size);

// Returns a copy of the bytes, followed by a zero byte.
void *arena_copy(struct arena *arena, const void *bytes, size_t size);

char *arena_copy_string(struct arena *arena, const char *string);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

// Takes over all that another arena holds, and leaves that one empty.
void arena_adopt(struct arena *arena, struct arena *other);

void arena_free(struct arena *arena);
