// A site is an address with its process taken away: the same instruction is the same site wherever it was mapped.
// Naming and unwinding work once per site.
#pragma once

#include "stacks/catalog.h"
#include "unwind/rule.h"

enum site_kind {
    SITE_BINARY,   // `address` is as a name_query takes it
    SITE_UNPLACED, // in a binary's mapping, but the file is missing or has no code there
    SITE_JIT,      // `source` is in the catalog's `jits`, and `address` numbers a function of it, or is NONE
    SITE_LABELLED, // `source` is a mapped file whose path is all there is to say
    SITE_GUEST,
    SITE_NO_STACK, // time off the CPU for which there is no sample
    SITE_GAP,      // time in which a hardware trace could not be followed
    SITE_UNTRACED, // time in which it was switched off
    SITE_UNMAPPED,
    SITE_ROOT, // not code: how a stack ends. `source` is an enum stack_end, and `address` a link to join it at, or NONE
};

struct site {
    uint64_t address;
    uint32_t source, kind;
};

// One process's view of memory at one moment.
struct address_space {
    uint32_t pid;
    uint32_t version, jit_version;
    uint64_t time;
};

struct cached_site {
    uint64_t address;
    uint32_t pid, version, jit_version;
    uint32_t site;
    const struct unwind_rule *rule; // NULL until it is needed
};

// One thread's sites.
struct site_finder {
    struct catalog *catalog;
    TABLE(struct site) sites;
    VECTOR(const struct unwind_rule *) rules; // by site, as far as known
    struct arena arena;
    struct cached_site *cache;
    unsigned cache_bits;
};

void site_finder_init(struct site_finder *finder, struct catalog *catalog, uint64_t sample_count);
void site_finder_forget(struct site_finder *finder); // what lies at each address, after a JIT table has grown
void site_finder_free(struct site_finder *finder);

struct address_space address_space_at(const struct catalog *catalog, uint32_t pid, uint64_t time);

// Without a cache, from any thread.
struct site site_of(const struct catalog *catalog, const struct address_space *space, uint64_t address);

void site_cache_fill(struct site_finder *finder, const struct address_space *space, uint64_t address,
                     struct cached_site *entry);
const struct unwind_rule *site_find_rule(struct site_finder *finder, const struct architecture *architecture,
                                         const struct cached_site *entry);

// The entry lasts until the next lookup.
static inline struct cached_site *site_at(struct site_finder *finder, const struct address_space *space,
                                          uint64_t address)
{
    struct cached_site *entry = &finder->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - finder->cache_bits)];
    if (entry->address != address || entry->version != space->version || entry->pid != space->pid ||
        entry->jit_version != space->jit_version)
        site_cache_fill(finder, space, address, entry);
    return entry;
}

static inline const struct unwind_rule *site_rule(struct site_finder *finder, const struct architecture *architecture,
                                                  struct cached_site *entry)
{
    if (!entry->rule)
        entry->rule = site_find_rule(finder, architecture, entry);
    return entry->rule;
}
