#include "record/event_catalog.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/perf/event.h"
#include "record/kernel_events.h"

static void add_generic_events(struct event_catalog *catalog)
{
    const char *name;
    for (uint64_t config = 0; (name = generic_event_name(PERF_TYPE_HARDWARE, config)); config++)
        if (event_probe(PERF_TYPE_HARDWARE, config))
            vector_push(&catalog->events, (struct catalog_event){name, "hardware"});
    for (uint64_t config = 0; (name = generic_event_name(PERF_TYPE_SOFTWARE, config)); config++)
        vector_push(&catalog->events, (struct catalog_event){name, "software"});
}

static void add_cache_events(struct event_catalog *catalog)
{
    struct cache_event event;
    for (size_t number = 0; cache_event_at(number, &event); number++)
        if (event_probe(PERF_TYPE_HW_CACHE, event.config))
            vector_push(&catalog->events,
                        (struct catalog_event){arena_copy_string(&catalog->arena, event.name), "cache"});
}

static void add_pmu_events(struct event_catalog *catalog)
{
    AUTO_FREE string_vector pmus = {0}, files = {0};
    list_folder(&pmus, &catalog->arena, PMU_FOLDER, "*");
    for_each (pmu, &pmus) {
        files.count = 0;
        list_folder(&files, &catalog->arena, arena_format(&catalog->arena, "%s/events", *pmu), "*");
        for_each (file, &files) {
            if (strchr(base_name(*file), '.')) // EVENT.scale, EVENT.unit and the like describe another file
                continue;
            const char *name = arena_format(&catalog->arena, "%s/%s/", base_name(*pmu), base_name(*file));
            vector_push(&catalog->events, (struct catalog_event){name, "pmu"});
        }
    }
}

static void add_tracepoints(struct event_catalog *catalog)
{
    CLEANUP(tracefs_close) struct tracefs tracefs = {0};
    AUTO_FREE string_vector names = {0};
    struct error error;
    catalog->has_tracepoints = tracefs_match(&tracefs, "*:*", &names, &error);
    for_each (name, &names) {
        vector_push(&catalog->events, (struct catalog_event){arena_copy_string(&catalog->arena, *name), "tracepoint"});
        free((char *)*name);
    }
}

void event_catalog_read(struct event_catalog *catalog)
{
    add_generic_events(catalog);
    add_cache_events(catalog);
    add_pmu_events(catalog);
    add_tracepoints(catalog);
}

void event_catalog_free(struct event_catalog *catalog)
{
    vector_free(&catalog->events);
    arena_free(&catalog->arena);
}
