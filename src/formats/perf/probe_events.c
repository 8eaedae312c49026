#include "formats/perf/probe_events.h"

#include "base/sort.h"

#define RETURN_SUFFIX "__return"

// The functions that a thread is in, outermost first.
struct probed_thread {
    uint32_t tid;
    index_vector functions;
};

struct probe_pass {
    const struct perf_header *header;
    uint32_t *functions; // by event: the event of its function's entry, or NONE
    VECTOR(struct probe_hit) hits;
    TABLE(struct probed_thread) threads;
    struct hit_writer writer;
};

// Returns the event at the entry of the function whose returns this one reports, or NONE.
static uint32_t entry_event_of(const struct perf_header *header, const struct perf_event *event)
{
    if (event->type != PERF_TYPE_TRACEPOINT || !ends_with(event->name, RETURN_SUFFIX) ||
        !(event->sample_type & PERF_SAMPLE_TIME))
        return NONE;
    size_t length = strlen(event->name) - strlen(RETURN_SUFFIX);
    for_each (entry, &header->events)
        if (strncmp(entry->name, event->name, length) == 0 && !entry->name[length])
            return (uint32_t)(entry - header->events.items);
    return NONE;
}

bool has_probe_events(const struct perf_header *header)
{
    for_each (event, &header->events)
        if (entry_event_of(header, event) != NONE)
            return true;
    return false;
}

static void read_chunk(void *context, struct chunk chunk, size_t index, unsigned job)
{
    (void)index, (void)job;
    struct probe_pass *pass = context;
    struct perf_sample sample;
    for (struct record record; chunk_next_record(&chunk, &record);) {
        if (record.type == PERF_RECORD_LOST) {
            perf_sample_read_trailer(pass->header, &record, &sample);
            cursor_skip(&record.body, sizeof(uint64_t)); // id
            vector_push(&pass->hits, (struct probe_hit){sample.time, read_u64(&record.body), .kind = HIT_LOSS});
        } else if (record.type == PERF_RECORD_SAMPLE && perf_sample_read(pass->header, &record, SAMPLE_HEAD, &sample) &&
                   pass->functions[sample.event] != NONE) {
            uint32_t function = pass->functions[sample.event];
            vector_push(&pass->hits, (struct probe_hit){sample.time, .pid = sample.pid, .tid = sample.tid, function,
                                                        .kind = function == sample.event ? HIT_ENTRY : HIT_EXIT});
        }
    }
}

// These samples have no stack pointer, so a call's depth in its thread stands for its frame.
static void add_frame(struct probe_pass *pass, struct probe_hit *hit)
{
    index_vector *open = &table_entry(&pass->threads, &hit->tid)->functions;
    size_t depth = open->count;
    if (hit->kind == HIT_ENTRY) {
        vector_push(open, hit->function);
        depth++;
    } else {
        while (depth && open->items[depth - 1] != hit->function)
            depth--;
        open->count = depth ? depth - 1 : open->count;
    }
    hit->frame = (uint64_t)hit->tid << 32 | depth;
}

void probe_events_read(struct recording *recording, const struct progress *progress)
{
    struct perf_header *header = &recording->header;
    struct probe_pass pass = {header, .functions = allocate_nones(header->events.count)};
    for (uint32_t event = 0; event < header->events.count; event++) {
        uint32_t entry = entry_event_of(header, &header->events.items[event]);
        if (entry == NONE)
            continue;
        pass.functions[event] = pass.functions[entry] = entry;
        const char *name = header->events.items[entry].name, *colon = strchr(name, ':');
        const char *module = starts_with(name, "probe_") ? name + strlen("probe_") : name;
        *table_entry(&header->probe_hits.functions, &entry) = (struct probed_function){
            entry, colon ? colon + 1 : name,
            starts_with(name, "probe:") ? KERNEL_NAME
                                        : arena_format(&header->arena, "%.*s", (int)strcspn(module, ":"), module)};
    }
    record_source_for_each_chunk(&recording->source, 1, progress, "pairing calls", read_chunk, &pass);
    vector_sort_by_number(&pass.hits);
    for_each (hit, &pass.hits) {
        if (hit->kind != HIT_LOSS)
            add_frame(&pass, hit);
        hit_writer_add(&pass.writer, *hit);
    }
    probe_hits_adopt(&header->probe_hits, &pass.writer);
    for_each (thread, &pass.threads)
        vector_free(&thread->functions);
    table_free(&pass.threads);
    vector_free(&pass.hits);
    free(pass.functions);
}
