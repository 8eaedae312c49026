// A site is an address with its process taken away: the same instruction is the same site wherever it was mapped.
// Naming and unwinding work once per site.
#pragma once

#include "stacks/catalog.h"
#include "unwind/shortcut.h"

enum site_kind {
    SITE_BINARY,   // `address` is as a name_query takes it
    SITE_UNPLACED, // in a binary's mapping, but the file is missing or has no code there
    SITE_JIT,      // `source` is in the catalog's `jits`, and `address` numbers a function of it, or is NONE
    SITE_LABELLED, // `source` is a mapped file whose path is all there is to say
    SITE_GUEST,
    SITE_NO_STACK,    // time off the CPU for which there is no sample
    SITE_NOT_SAMPLED, // time on the CPU for which there is none
    SITE_GAP,         // time in which a hardware trace could not be followed
    SITE_UNTRACED,    // time in which it was switched off
    SITE_UNMAPPED,
    SITE_ROOT, // not code: how a stack ends. `source` is an enum stack_end, and `address` a link to join it at, or NONE
};

struct site {
    uint64_t address;
    uint32_t source, kind;
};

// Of a process's JIT table, and of the one that names what it has inherited.
struct jit_versions {
    uint32_t own, inherited;
};

// One process's view of memory at one moment. Sites do not depend on `time`, so the rest can be a cache's key.
struct address_space {
    uint32_t pid, version;
    struct jit_versions jit;
    uint64_t time;
};

// If not, only a change of mappings changes the address space.
static inline bool has_timed_code(const struct address_space *space)
{
    return space->jit.own != LATEST_JIT_VERSION || space->jit.inherited != LATEST_JIT_VERSION;
}

// An address space with a finder's number for it, which is the same for as long as nothing in it changes.
struct space_view {
    struct address_space space;
    uint32_t number; // from 1
};

enum { CACHE_WAYS = 4 };

// The addresses that share a hash, the last used first. It is one cache line.
struct site_bucket {
    struct cached_site {
        uint64_t address;
        uint32_t view, site;
    } ways[CACHE_WAYS];
};

struct view_key {
    uint32_t pid, version;
    struct jit_versions jit;
};

struct site_rule {
    const struct unwind_rule *rule; // NULL until it is needed
    struct shortcut shortcut;
};

// One thread's sites.
struct site_finder {
    struct catalog *catalog;
    TABLE(struct site) sites;
    VECTOR(struct site_rule) rules; // by site, as far as known
    struct arena arena;
    TABLE(struct view_key) views;
    struct site_bucket *cache;
    unsigned cache_bits;
};

void site_finder_init(struct site_finder *finder, struct catalog *catalog, uint64_t sample_count);
void site_finder_forget(struct site_finder *finder); // what lies at each address, after a JIT table has grown
void site_finder_free(struct site_finder *finder);

struct address_space address_space_at(const struct catalog *catalog, uint32_t pid, uint64_t time);

// Without a cache, from any thread.
struct site site_of(const struct catalog *catalog, const struct address_space *space, uint64_t address);

static inline struct space_view view_of(struct site_finder *finder, struct address_space space)
{
    struct view_key key = {space.pid, space.version, space.jit};
    return (struct space_view){space, table_intern(&finder->views, &key) + 1};
}

uint32_t site_search(struct site_finder *finder, const struct space_view *view, uint64_t address);

struct site_query {
    struct space_view view;
    uint64_t address;
};

// Puts up to LOOKUP_BATCH_SIZE addresses into the cache, much faster than site_at() would one by one.
void sites_prepare(struct site_finder *finder, const struct site_query *const *queries, size_t count);

static inline struct site_bucket *site_bucket_of(const struct site_finder *finder, uint64_t address)
{
    return &finder->cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - finder->cache_bits)];
}

static inline uint32_t site_at(struct site_finder *finder, const struct space_view *view, uint64_t address)
{
    const struct cached_site *last = site_bucket_of(finder, address)->ways;
    return last->address == address && last->view == view->number ? last->site : site_search(finder, view, address);
}

struct site_rule site_find_rule(struct site_finder *finder, const struct architecture *architecture, uint32_t number,
                                uint64_t address);

// `address` is the one at which the site was found.
static inline struct site_rule site_rule(struct site_finder *finder, const struct architecture *architecture,
                                         uint32_t site, uint64_t address)
{
    return site < finder->rules.count && finder->rules.items[site].rule
               ? finder->rules.items[site]
               : site_find_rule(finder, architecture, site, address);
}
