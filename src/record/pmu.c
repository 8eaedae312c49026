#include "record/pmu.h"

#include "base/system.h"
#include "base/text.h"

#include <ctype.h>
#include <glob.h>

// Whether a list such as "0-3,8" has the number.
static bool list_has(char *list, uint32_t number)
{
    for (char *next = list; isdigit((unsigned char)*next); next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10), last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        if (first <= number && number <= last)
            return true;
    }
    return false;
}

static void read_cpus(struct pmu *pmu, struct arena *arena)
{
    AUTO_FREE char *list = read_text_file(PMU_FOLDER "/%s/cpus", pmu->name);
    pmu->is_core = list != NULL;
    list = list ? list : read_text_file(PMU_FOLDER "/%s/cpumask", pmu->name);
    if (!list)
        return;
    pmu->is_uncore = !pmu->is_core;
    AUTO_FREE index_vector online = {0};
    list_online_cpus(&online);
    uint32_t *cpus = arena_allocate(arena, (online.count + 1) * sizeof *cpus);
    for_each (cpu, &online)
        if (list_has(list, *cpu))
            cpus[pmu->cpu_count++] = *cpu;
    pmu->cpus = cpus;
}

const struct pmu *pmu_find(struct arena *arena, const char *name)
{
    long type = read_number_file(arena_format(arena, PMU_FOLDER "/%s/type", name), -1);
    if (type < 0)
        return NULL;
    struct pmu *pmu = arena_allocate(arena, sizeof *pmu);
    *pmu = (struct pmu){.name = arena_copy_string(arena, name), .type = (uint32_t)type};
    read_cpus(pmu, arena);
    return pmu;
}

struct pmu_list pmu_list_hybrid(struct arena *arena)
{
    glob_t found = {0};
    glob(PMU_FOLDER "/*/cpus", 0, NULL, &found);
    struct pmu *items = arena_allocate(arena, (found.gl_pathc + 1) * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; found.gl_pathc > 1 && i < found.gl_pathc; i++) {
        AUTO_FREE char *folder = directory_name(found.gl_pathv[i]);
        const struct pmu *pmu = pmu_find(arena, base_name(folder));
        if (pmu && pmu->cpu_count)
            items[count++] = *pmu;
    }
    globfree(&found);
    return (struct pmu_list){items, count};
}

bool pmu_covers(const struct pmu *pmu, uint32_t cpu)
{
    for (size_t i = 0; i < pmu->cpu_count; i++)
        if (pmu->cpus[i] == cpu)
            return true;
    return !pmu->is_core && !pmu->is_uncore;
}
