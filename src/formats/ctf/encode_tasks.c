// Encodes context switches, mappings, names, forks and exits.
#include "formats/ctf/encoder.h"

#include "formats/perf/task_records.h"

static void end_side_event(struct ctf_encoder *encoder, enum side_class class)
{
    ctf_end_event(encoder, encoder->source->recording.header.events.count + class);
}

void ctf_encode_switch(struct ctf_encoder *encoder, const struct record *record)
{
    struct perf_sample trailer;
    perf_sample_read_trailer(&encoder->source->recording.header, record, &trailer);
    if (!ctf_is_selected(encoder, &trailer))
        return;
    struct cursor body = record->body;
    bool tells_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    uint32_t other_pid = tells_other ? read_u32(&body) : NONE, other_tid = tells_other ? read_u32(&body) : NONE;
    ctf_begin_record(encoder, record, trailer.time, trailer.cpu);
    put_bytes(&encoder->fields, (uint32_t[]){trailer.tid, trailer.pid}, 2 * sizeof(uint32_t));
    put_u8(&encoder->fields, (record->misc & PERF_RECORD_MISC_SWITCH_OUT) != 0);
    put_u8(&encoder->fields, (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0);
    put_bytes(&encoder->fields, (uint32_t[]){other_tid, other_pid, trailer.cpu}, 3 * sizeof(uint32_t));
    end_side_event(encoder, CLASS_SWITCH);
}

// What to take off an address to get the one in the file's symbols. Trace Compass expects that as a mapping's start.
static uint64_t load_bias(const struct module_map *module_map, const struct mapping *mapping)
{
    enum { LARGEST_PAGE = 65536 };
    if (module_map->tasks->files.items[mapping->file].kind != MAPPED_FILE)
        return mapping->start;
    struct binary *binary = module_map->binaries.items[module_map->file_binaries.items[mapping->file]];
    // The code need not start with its page.
    for (uint64_t step = 0, address; step < MIN(mapping->end - mapping->start, LARGEST_PAGE); step += 16)
        if (binary_address_of(binary, mapping->offset + step, &address))
            return mapping->start + step - address;
    return mapping->start - MIN(mapping->offset, mapping->start);
}

static void put_map(struct ctf_encoder *encoder, const struct task_change *change, const char *path, uint64_t start,
                    bool is_inherited)
{
    byte_buffer *out = &encoder->fields;
    put_bytes(out, (uint32_t[]){change->pid, change->tid}, 2 * sizeof(uint32_t));
    put_u64(out, start);
    ctf_put_text(encoder, path);
    const uint64_t numbers[] = {change->time,       change->map.start, change->map.size,
                                change->map.offset, change->map.inode, change->map.generation};
    put_bytes(out, numbers, sizeof numbers);
    // In place of an empty string, babeltrace2 2.0 prints an earlier event's.
    put_string(out, change->map.build_id.size ? build_id_hex(&change->map.build_id).text : "0", 1);
    put_u8(out, is_inherited);
}

static void encode_map(struct ctf_encoder *encoder, struct task_change *change, uint32_t type)
{
    const struct tasks *tasks = &encoder->source->recording.tasks;
    const char *path = string_at(&encoder->strings, change->text);
    uint32_t found =
        range_map_find(&tasks->spaces, tasks_space_at(tasks, change->pid, change->time), change->map.start).value;
    uint64_t start = change->map.start;
    if (found != NONE && equal_strings(tasks->files.items[tasks->mappings.items[found].file].path, path)) {
        const struct mapping *mapping = &tasks->mappings.items[found];
        change->map.build_id = tasks->files.items[mapping->file].build_id;
        start = tasks->files.items[mapping->file].kind == MAPPED_FILE ? load_bias(&encoder->source->module_map, mapping)
                                                                      : start;
    }
    put_map(encoder, change, path, start, false);
    end_side_event(encoder, type == PERF_RECORD_MMAP    ? CLASS_MMAP
                            : type == PERF_RECORD_MMAP2 ? CLASS_MMAP2
                                                        : CLASS_KSYMBOL);
}

static int compare_inherited(const void *first, const void *second)
{
    const struct inherited_mapping *a = first, *b = second;
    return a->fork != b->fork ? COMPARE(a->fork, b->fork) : COMPARE(a->mapping, b->mapping);
}

void ctf_encode_inherited_maps(struct ctf_encoder *encoder)
{
    const struct tasks *tasks = &encoder->source->recording.tasks;
    vector_sort(&encoder->inherited, compare_inherited);
    for_each (inherited, &encoder->inherited) {
        const struct comm_interval *fork = &tasks->comms.items[inherited->fork];
        const struct mapping *mapping = &tasks->mappings.items[inherited->mapping];
        const struct mapped_file *file = &tasks->files.items[mapping->file];
        struct task_change change = {.time = fork->start, .pid = fork->pid, .tid = fork->tid};
        change.map =
            (__typeof__(change.map)){mapping->start,   mapping->end - mapping->start, mapping->offset, file->inode,
                                     file->generation, .build_id = file->build_id};
        // At position 0 it precedes whatever the child did in the same nanosecond.
        ctf_begin_record(encoder, &(struct record){.position = 0}, fork->start, NONE);
        put_map(encoder, &change, file->path, load_bias(&encoder->source->module_map, mapping), true);
        end_side_event(encoder, CLASS_MMAP2);
    }
}

void ctf_encode_task_change(struct ctf_encoder *encoder, const struct record *record)
{
    byte_buffer *out = &encoder->fields;
    struct task_change change;
    if (!task_change_read(&encoder->source->recording.header, record, &encoder->strings, &change))
        return;
    ctf_begin_record(encoder, record, change.time, change.cpu);
    if (change.kind == CHANGE_MAP) {
        encode_map(encoder, &change, record->type);
    } else if (change.kind == CHANGE_FORK || change.kind == CHANGE_EXIT) {
        put_bytes(out, (uint32_t[]){change.pid, change.parent.pid, change.tid, change.parent.tid},
                  4 * sizeof(uint32_t));
        put_u64(out, change.time);
        end_side_event(encoder, change.kind == CHANGE_FORK ? CLASS_FORK : CLASS_EXIT);
    } else {
        put_bytes(out, (uint32_t[]){change.pid, change.tid}, 2 * sizeof(uint32_t));
        ctf_put_text(encoder, string_at(&encoder->strings, change.text));
        put_u64(out, change.time);
        put_u8(out, change.kind == CHANGE_EXEC);
        end_side_event(encoder, CLASS_COMM);
    }
}
