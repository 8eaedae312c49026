#include "formats/perf/recording.h"

#include "formats/perf/task_records.h"

struct counter_state {
    struct counter_key {
        uint64_t id, tid;
    } key;
    uint64_t value;
};

struct scan {
    struct recording *recording;
    task_change_vector changes;
    TABLE(struct counter_state) counters;
    uint64_t lost_in_buffers, lost_by_events;
    bool untimed_samples;
};

// A group's members have no samples of their own: each gets one whenever the leader finds that it has grown.
static void scan_counters(struct scan *scan, const struct record *record, struct perf_sample *sample)
{
    struct perf_header *header = &scan->recording->header;
    bool per_thread = perf_event_has(&header->events.items[sample->event], ATTRIBUTE_INHERIT);
    for (struct counter counter; perf_sample_next_counter(header, sample, &counter);) {
        struct counter_key key = {counter.id, per_thread ? sample->tid : 0};
        struct counter_state *state = table_entry(&scan->counters, &key);
        uint64_t growth = counter.value >= state->value ? counter.value - state->value : counter.value;
        if (growth > LONGEST_PERIOD) {
            scan->recording->damaged_counters++;
            continue;
        }
        state->value = counter.value;
        if (counter.event == NONE || !growth)
            continue;
        header->events.items[counter.event].sample_count++;
        vector_push(&scan->recording->counter_steps, (struct counter_step){record->position, growth, counter.event});
    }
}

static void cover_time(struct recording *recording, uint64_t time)
{
    if (time && time < INT64_MAX) { // perf --off-cpu makes up times near the end of all time
        recording->first_time = MIN(recording->first_time, time);
        recording->last_time = MAX(recording->last_time, time);
    }
}

static void scan_sample(struct scan *scan, const struct record *record)
{
    struct recording *recording = scan->recording;
    struct perf_sample sample;
    if (!perf_sample_read(&recording->header, record, SAMPLE_HEAD, &sample)) {
        recording->unreadable_count++;
        return;
    }
    struct perf_event *event = &recording->header.events.items[sample.event];
    if (recording->sample_count++ == 0)
        recording->fingerprint = sample.time;
    recording->kernel_sample_count += sample.mode == PERF_RECORD_MISC_KERNEL;
    scan->untimed_samples |= !(event->sample_type & PERF_SAMPLE_TIME);
    cover_time(recording, sample.time);
    if (event->sample_type & PERF_SAMPLE_READ)
        scan_counters(scan, record, &sample);
    else
        event->sample_count++;
    if (recording->heap.is_present && sample.event == recording->heap.event)
        heap_log_scan_sample(&recording->heap, &recording->header, record);
    if (recording->finds_bursts && perf_event_interval(event))
        bursts_scan(&recording->bursts,
                    (struct paced_sample){{sample.event, sample.tid}, record->position, sample.time, sample.period},
                    perf_event_interval(event));
}

static void scan_deferred_chain(struct recording *recording, const struct record *record)
{
    struct perf_sample trailer;
    perf_sample_read_trailer(&recording->header, record, &trailer);
    struct cursor body = record->body;
    struct deferred_key key = {read_u64(&body), trailer.tid};
    struct bytes chain = read_array(&body, read_u64(&body), sizeof(uint64_t));
    table_entry(&recording->deferred, &key)->chain = intern_bytes(&recording->deferred_chains, chain.data, chain.size);
}

static void scan_record(void *context, const struct record *record, struct bytes payload)
{
    struct scan *scan = context;
    struct recording *recording = scan->recording;
    struct cursor body = record->body;
    struct task_change change;
    if (recording->follows_switches)
        off_cpu_scan(&recording->off_cpu, &recording->header, record);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        scan_sample(scan, record);
        break;
    case PERF_RECORD_LOST:
        cursor_skip(&body, 8); // id
        scan->lost_in_buffers += read_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        scan->lost_by_events += read_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        recording->throttles++;
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        scan_deferred_chain(recording, record);
        break;
    case RECORD_HEADER_TRACING_DATA:
        tracepoints_read(&recording->header.tracepoints, payload);
        break;
    case RECORD_AUXTRACE:
        recording->has_aux_trace = true;
        break;
    case RECORD_EVENT_UPDATE:
        heap_log_scan_update(&recording->heap, &recording->header, body);
        perf_header_absorb(&recording->header, record);
        break;
    default:
        if (task_change_read(&recording->header, record, &recording->tasks.strings, &change))
            vector_push(&scan->changes, change);
        else
            perf_header_absorb(&recording->header, record);
    }
}

struct path_entry {
    uint32_t path, file_count, id_count;
    struct build_id id;
};

// The header lists build ids by path, as the files were when recording ended. Where several files had one path, there
// is no telling whose an id is.
void recording_assign_build_ids(struct recording *recording)
{
    struct tasks *tasks = &recording->tasks;
    AUTO_FREE_TABLE TABLE(struct path_entry) paths = {0};
    for_each (recorded, &recording->header.build_ids) {
        struct path_entry *entry = table_entry(&paths, &(uint32_t){intern_string(&tasks->strings, recorded->path)});
        entry->id_count += !build_ids_match(&entry->id, &recorded->id);
        entry->id = recorded->id;
    }
    bool has_two_vdsos = recording->header.architecture && strstr(recording->header.architecture, "64");
    for (int counted = 0; counted <= 1; counted++) {
        for_each (file, &tasks->files) {
            const char *path = file->kind == MAPPED_KERNEL                                ? KERNEL_NAME
                               : file->kind == MAPPED_VDSO && file->part && has_two_vdsos ? "[vdso32]"
                                                                                          : file->path;
            struct path_entry *entry = table_entry(&paths, &(uint32_t){intern_string(&tasks->strings, path)});
            entry->file_count += !counted && !file->part;
            if (counted && !file->build_id.size && entry->id_count == 1 &&
                (entry->file_count == 1 || file->kind != MAPPED_FILE)) {
                file->build_id = entry->id;
                file->id_is_late = true;
            }
        }
    }
}

void recording_scan(struct recording *recording, const struct file *files, size_t count, unsigned jobs,
                    const struct progress *progress)
{
    recording->first_time = UINT64_MAX;
    recording->source.swap = recording->header.swap;
    for (size_t i = 0; i < count; i++)
        record_source_add(&recording->source, &files[i], i == 0 ? recording->header.records : files[i].bytes);
    struct scan scan = {.recording = recording};
    record_source_walk(&recording->source, scan_record, &scan, jobs, progress);

    const struct perf_event *first = recording->header.events.items;
    recording->ordered_by_time = first && !scan.untimed_samples && perf_event_has(first, ATTRIBUTE_SAMPLE_ID_ALL);
    if (!recording->ordered_by_time)
        for_each (change, &scan.changes)
            change->time = change->position;
    vector_sort(&scan.changes, compare_task_changes);
    for_each (change, &scan.changes)
        tasks_apply(&recording->tasks, change);
    recording_assign_build_ids(recording);

    // perf repeats the buffers' losses per event when it ends.
    recording->lost_samples = MAX(scan.lost_in_buffers, scan.lost_by_events) + recording->heap.lost;
    heap_log_finish(&recording->heap);
    cover_time(recording, recording->heap.last_time);
    if (!recording->sample_count)
        for_each (event, &recording->off_cpu.events)
            cover_time(recording, event->time);
    for_each (entry, &recording->header.unsampled) {
        cover_time(recording, entry->start);
        cover_time(recording, entry->end);
    }
    cover_time(recording, recording->header.probe_hits.first_time);
    cover_time(recording, recording->header.probe_hits.last_time);
    recording->first_time = MIN(recording->first_time, recording->last_time);
    off_cpu_finish(&recording->off_cpu, &recording->tasks, recording->first_time,
                   MAX(recording->last_time, recording->ordered_by_time ? recording->tasks.last_time : 0));
    for_each (interval, &recording->off_cpu.intervals) {
        cover_time(recording, interval->start);
        cover_time(recording, interval->start + interval->duration);
    }
    vector_free(&scan.changes);
    table_free(&scan.counters);
}

struct cursor recording_deferred_chain(const struct recording *recording, uint32_t tid, uint64_t cookie)
{
    uint32_t entry = table_find(&recording->deferred, (&(struct deferred_key){cookie, tid}));
    uint32_t chain = entry == NONE ? 0 : recording->deferred.items[entry].chain;
    const struct string_table *chains = &recording->deferred_chains;
    return cursor_over((struct bytes){(const uint8_t *)string_at(chains, chain), string_length_at(chains, chain)},
                       recording->header.swap);
}

void recording_free(struct recording *recording)
{
    perf_header_free(&recording->header);
    record_source_free(&recording->source);
    tasks_free(&recording->tasks);
    off_cpu_free(&recording->off_cpu);
    heap_log_free(&recording->heap);
    bursts_free(&recording->bursts);
    vector_free(&recording->counter_steps);
    table_free(&recording->deferred);
    string_table_free(&recording->deferred_chains);
}
