// Lists the events of this machine, by the names that event_list_add() takes.
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct catalog_event {
    const char *name;
    const char *kind; // "hardware", "software", "cache", "pmu" or "tracepoint"
};

struct event_catalog {
    VECTOR(struct catalog_event) events;
    bool has_tracepoints; // false if tracefs cannot be read
    struct arena arena;
};

// Fills a zeroed catalog. Hardware and cache events are listed only if the kernel opens them for this process.
void event_catalog_read(struct event_catalog *catalog);

void event_catalog_free(struct event_catalog *catalog);
