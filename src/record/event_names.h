// Parses events as perf spells them: cycles:u, r1a8, cpu/event=0x3c/, sched:sched_switch, and whatever libpfm knows.
#pragma once

#include "base/arena.h"
#include "formats/perf/format.h"
#include "record/pmu.h"
#include "record/tracefs.h"

struct named_event {
    const char *name;                 // as written
    const char *tracepoint;           // "system:name", or NULL
    struct perf_event_attr attribute; // only what the name says
    bool has_modes;                   // a modifier chose user or kernel
    bool most_precise;                // the modifier P asks for as much precision as the processor has
    bool joins_group;                 // it is in braces together with the event before it
    bool is_for_cgroup;               // its scope is a cgroup's descriptor, not a thread
    const struct pmu *pmu;            // the one PMU that has the event, or NULL if the name does not choose one
    struct pmu_list core_pmus;        // for an event of a hybrid processor's cores: all their PMUs
    double scale;                     // what one count is in `unit`, or 0 if the PMU does not say
    const char *unit;                 // or NULL
    uint64_t refusing_cores;          // a bit for each of `core_pmus` that has refused to open it
};

// A zeroed list is empty.
struct event_list {
    VECTOR(struct named_event) events;
    struct tracefs tracefs;
    struct arena arena;
};

// Adds the events that `names` lists with commas, and perhaps in groups: {a,b}:u,c. The list owns all that they point
// to. Fails at the first unknown name.
bool event_list_add(struct event_list *list, const char *names, struct error *error);

void event_list_free(struct event_list *list);

struct cache_event {
    char name[32];
    uint64_t config; // for PERF_TYPE_HW_CACHE
};

// Describes one of the kernel's generic cache events, which are numbered from 0. Returns false past the last.
bool cache_event_at(size_t number, struct cache_event *event);
