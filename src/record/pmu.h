// Reads the kernel's performance monitoring units (PMUs) from sysfs.
#pragma once

#include "base/arena.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

struct pmu {
    const char *name;
    uint32_t type;
    bool is_core;   // it has a `cpus` file, and counts on one kind of core
    bool is_uncore; // it has a `cpumask` file, and counts for a whole package, through one CPU of each
    const uint32_t *cpus;
    size_t cpu_count; // of the online CPUs in either file
};

struct pmu_list {
    const struct pmu *items;
    size_t count;
};

// Reads the PMU of that name into the arena. Returns NULL if there is none.
const struct pmu *pmu_find(struct arena *arena, const char *name);

// Reads into the arena the core PMUs of a hybrid processor, one for each kind of core that is online. The list is empty
// for any other processor.
struct pmu_list pmu_list_hybrid(struct arena *arena);

// Whether the PMU's events can be opened on that CPU.
bool pmu_covers(const struct pmu *pmu, uint32_t cpu);
