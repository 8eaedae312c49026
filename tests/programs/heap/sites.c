// Allocates at known sites, and prints what each has allocated, held at the peak and leaked, in bytes, and its count.
// Usage: sites MEGABYTES, which is the size of the peak. Large blocks are never touched.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SITE __attribute__((noipa)) static

struct site {
    const char *name;
    void *(*allocate)(size_t size);
    size_t size;
    unsigned churned, freed_after_peak, leaked; // in percent of the peak
    void **blocks;
};

static volatile size_t calls; // It keeps the calls from becoming jumps.

#define DEFINE_SITE(name, call)                                                                                        \
    SITE void *name(size_t size)                                                                                       \
    {                                                                                                                  \
        void *block = call;                                                                                            \
        calls++;                                                                                                       \
        return block;                                                                                                  \
    }

DEFINE_SITE(small_blocks, malloc(size))
DEFINE_SITE(zeroed_blocks, calloc(1, size))
DEFINE_SITE(aligned_blocks, aligned_alloc(64, size))
DEFINE_SITE(large_blocks, realloc(NULL, size))
DEFINE_SITE(mappings, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

static void release(const struct site *site, void *block)
{
    if (site->allocate == mappings)
        munmap(block, site->size);
    else
        free(block);
}

int main(int count, char **arguments)
{
    static void *blocks[1 << 20];
    size_t percent = strtoul(arguments[count - 1], NULL, 10) * 10000;
    struct site sites[] = {
        {"small_blocks", small_blocks, 200, 100, 3, 3},
        {"zeroed_blocks", zeroed_blocks, 200000, 0, 10, 4},
        {"aligned_blocks", aligned_blocks, 65536, 40, 5, 25},
        {"large_blocks", large_blocks, 3000000, 30, 30, 0},
        {"mappings", mappings, 262144, 0, 2, 18},
    };
    struct site *end = sites + sizeof sites / sizeof *sites;
    void **next = blocks;
    for (struct site *site = sites; site < end; site++)
        for (size_t i = 0; i < site->churned * percent / site->size; i++)
            release(site, site->allocate(site->size));
    for (struct site *site = sites; site < end; site++) {
        site->blocks = next;
        for (size_t i = 0; i < site->freed_after_peak * percent / site->size + site->leaked * percent / site->size; i++)
            *next++ = site->allocate(site->size);
    }
    for (struct site *site = sites; site < end; site++)
        for (size_t i = 0; i < site->freed_after_peak * percent / site->size; i++)
            release(site, site->blocks[i]);
    for (struct site *site = sites; site < end; site++) {
        size_t leaked = site->leaked * percent / site->size,
               held = leaked + site->freed_after_peak * percent / site->size;
        size_t all = held + site->churned * percent / site->size;
        printf("%s %zu %zu %zu %zu\n", site->name, all * site->size, held * site->size, leaked * site->size, all);
    }
}
