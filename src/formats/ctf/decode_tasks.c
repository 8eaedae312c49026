// Decodes mappings, kernel symbols and thread changes. See decoder.h.
#include "formats/ctf/decoder.h"

#include "process/tasks.h"

enum { MAX_TEXT_SIZE = 4096 };

struct map_record {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct {
            uint64_t device, inode, generation;
        };
        struct {
            uint8_t size, padding[3], bytes[20];
        } build_id;
    };
    uint32_t protection, flags;
};

static void put_text(byte_buffer *out, const char *text)
{
    size_t length = strnlen(text, MAX_TEXT_SIZE);
    put_bytes(out, text, length);
    put_zeros(out, 8 - length % 8);
}

static void put_map(struct ctf_decoder *decoder, struct map_record map, const char *build_id, const char *path,
                    uint64_t time)
{
    size_t size = MIN(strlen(build_id) / 2, sizeof map.build_id.bytes);
    if (size)
        map.build_id.size = (uint8_t)size;
    for (size_t i = 0; i < size; i++)
        map.build_id.bytes[i] = (uint8_t)strtoul((char[]){build_id[2 * i], build_id[2 * i + 1], 0}, NULL, 16);
    uint16_t mode = map.pid == KERNEL_PID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    size_t start = perf_begin_record(&decoder->writer.pending, PERF_RECORD_MMAP2,
                                     mode | (size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
    put_bytes(&decoder->writer.pending, &map, sizeof map);
    put_text(&decoder->writer.pending, path);
    end_side_record(decoder, start, map.pid, map.tid, time, 0);
}

static void put_name(struct ctf_decoder *decoder, uint32_t pid, uint32_t tid, const char *name, bool is_exec,
                     uint64_t time, uint32_t cpu)
{
    byte_buffer *out = &decoder->writer.pending;
    size_t start = perf_begin_record(out, PERF_RECORD_COMM, is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_bytes(out, (uint32_t[]){pid, tid}, 2 * sizeof(uint32_t));
    put_text(out, name);
    end_side_record(decoder, start, pid, tid, time, cpu);
}

static void decode_map(struct ctf_decoder *decoder, uint32_t pid, uint32_t tid, uint64_t time)
{
    const char *path = text_in(decoder, FILENAME);
    decoder->findings->has_maps = true;
    if (!has_field(decoder, LENGTH)) {
        struct bare_map map = {number_or(decoder, START, 0), time, pid, tid,
                               .path = intern_string(&decoder->strings, path)};
        vector_push(&decoder->bare_maps, map);
    } else if (!number_or(decoder, IS_INHERITED, 0)) {
        struct map_record map = {pid,
                                 tid,
                                 number_or(decoder, ADDRESS, 0),
                                 number_or(decoder, LENGTH, 0),
                                 number_or(decoder, OFFSET, 0),
                                 .inode = number_or(decoder, INODE, 0),
                                 .generation = number_or(decoder, GENERATION, 0)};
        put_map(decoder, map, text_in(decoder, BUILD_ID), path, time);
    }
}

void decode_task_event(struct ctf_decoder *decoder, uint32_t cpu)
{
    byte_buffer *out = &decoder->writer.pending;
    uint32_t type = decoder->class->record, pid = id_in(decoder, PID), tid = id_in(decoder, TID);
    uint64_t time = decoder->findings->is_ours ? number_or(decoder, TIME, 0) : decoder->event->time;
    if (type == PERF_RECORD_MMAP2) {
        decode_map(decoder, pid, tid, time);
    } else if (type == PERF_RECORD_COMM) {
        put_name(decoder, pid, tid, text_in(decoder, COMM), number_or(decoder, IS_EXEC, 0), time, cpu);
    } else if (type == PERF_RECORD_KSYMBOL) {
        size_t start = perf_begin_record(out, type, 0);
        put_u64(out, number_or(decoder, ADDRESS, 0));
        put_bytes(out, (uint32_t[]){(uint32_t)number_or(decoder, LENGTH, 0), 0}, 2 * sizeof(uint32_t));
        put_text(out, text_in(decoder, FILENAME));
        end_side_record(decoder, start, pid, tid, time, cpu);
    } else {
        size_t start = perf_begin_record(out, type, 0);
        put_bytes(out, (uint32_t[]){pid, id_in(decoder, PARENT_PID), tid, id_in(decoder, PARENT_TID)},
                  4 * sizeof(uint32_t));
        put_u64(out, time);
        end_side_record(decoder, start, pid, tid, time, cpu);
    }
}

void note_names(struct ctf_decoder *decoder)
{
    static const enum known_field pairs[][2] = {{PID, COMM}, {PREVIOUS_PID, PREVIOUS_COMM}, {NEXT_PID, NEXT_COMM}};
    struct mentioned_thread *running = table_entry(&decoder->threads, &(uint32_t){id_in(decoder, PERF_TID)});
    running->pid = id_in(decoder, PERF_PID);
    running->has_run = true;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        uint32_t tid = id_in(decoder, pairs[i][0]),
                 name = intern_string(&decoder->strings, text_in(decoder, pairs[i][1]));
        if (!name || !tid || tid == NONE)
            continue;
        struct mentioned_thread *thread = table_entry(&decoder->threads, &tid);
        if (thread->name != name)
            vector_push(&decoder->names, (struct mentioned_name){thread->name ? decoder->event->time : 0, tid, name});
        thread->name = name;
    }
}

void finish_tasks(struct ctf_decoder *decoder)
{
    bare_maps_complete(&decoder->bare_maps, &decoder->strings, decoder->symfs);
    for_each (bare, &decoder->bare_maps)
        put_map(decoder, (struct map_record){bare->pid, bare->tid, bare->start, bare->size, .offset = bare->offset}, "",
                string_at(&decoder->strings, bare->path), bare->time);
    // Threads that never ran get no name, for a name would make them count as recorded.
    for_each (name, &decoder->names) {
        const struct mentioned_thread *thread = table_entry(&decoder->threads, &name->tid);
        if (thread->has_run)
            put_name(decoder, thread->pid, name->tid, string_at(&decoder->strings, name->name), false, name->time, 0);
    }
}
