#include "formats/perf/task_records.h"

#include "formats/perf/sample.h"
#include "formats/perf/writer.h"

// docs/recording.md has the layout.
enum { VERSION_BLOCK_TAG = 0x56464650, VERSION_BLOCK_VERSION = 1, VERSION_BLOCK_SIZE = 16 }; // The tag is "PFFV".

static uint32_t read_text(struct cursor *body, struct string_table *strings)
{
    return intern_bytes(strings, body->next, strnlen((const char *)body->next, cursor_left(body)));
}

static bool read_map(const struct record *record, struct cursor *body, struct task_change *change)
{
    change->map.start = read_u64(body);
    change->map.size = read_u64(body);
    change->map.offset = read_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        struct cursor identity = read_part(body, 24);
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            uint8_t size = read_u8(&identity);
            cursor_skip(&identity, 3);
            change->map.build_id = build_id_from(read_bytes(&identity, size));
        } else {
            cursor_skip(&identity, 8); // the device, which btrfs and overlays report in two ways
            change->map.inode = read_u64(&identity);
            change->map.generation = read_u64(&identity);
        }
        cursor_skip(body, 8); // protection, flags
    }
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL)
        change->pid = KERNEL_PID;
    return !(record->misc & PERF_RECORD_MISC_MMAP_DATA) && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
           mode != PERF_RECORD_MISC_GUEST_USER;
}

// `rest` starts at the mapping's path, which is padded to 8 bytes.
static void read_version_block(struct cursor rest, size_t trailer_size, struct task_change *change)
{
    cursor_skip(&rest, (strnlen((const char *)rest.next, cursor_left(&rest)) + 8) / 8 * 8);
    if (cursor_left(&rest) >= VERSION_BLOCK_SIZE + trailer_size && read_u32(&rest) == VERSION_BLOCK_TAG &&
        read_u16(&rest) == VERSION_BLOCK_VERSION && read_u16(&rest) >= VERSION_BLOCK_SIZE)
        change->map.generation = read_u64(&rest);
}

void put_versioned_mapping(byte_buffer *buffer, const struct perf_header *header, const struct record *record,
                           uint64_t version)
{
    struct perf_sample trailer;
    size_t trailer_size = perf_sample_read_trailer(header, record, &trailer);
    size_t start = perf_begin_record(buffer, record->type, record->misc);
    put_bytes(buffer, record->body.next, cursor_left(&record->body) - trailer_size);
    put_u32(buffer, VERSION_BLOCK_TAG);
    put_bytes(buffer, (uint16_t[]){VERSION_BLOCK_VERSION, VERSION_BLOCK_SIZE}, 2 * sizeof(uint16_t));
    put_u64(buffer, version);
    put_bytes(buffer, record->body.end - trailer_size, trailer_size);
    perf_end_record(buffer, start);
}

static bool read_kernel_symbol(struct cursor *body, struct task_change *change)
{
    change->pid = KERNEL_PID;
    change->map.is_symbol = true;
    change->map.start = read_u64(body);
    change->map.size = read_u32(body);
    cursor_skip(body, 2); // type
    return !(read_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
}

static bool read_fork_or_exit(const struct record *record, struct cursor *body, struct task_change *change)
{
    change->kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
    change->pid = read_u32(body);
    change->parent.pid = read_u32(body);
    change->tid = read_u32(body);
    change->parent.tid = read_u32(body);
    uint64_t time = read_u64(body);
    change->time = change->time ? change->time : time;
    // perf makes up forks for threads that already ran, and follows them with their own names and maps.
    return change->kind == CHANGE_EXIT || (change->time && !(record->misc & PERF_RECORD_MISC_FORK_EXEC));
}

bool task_change_read(const struct perf_header *header, const struct record *record, struct string_table *strings,
                      struct task_change *change)
{
    uint32_t type = record->type;
    if (type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2 && type != PERF_RECORD_COMM && type != PERF_RECORD_FORK &&
        type != PERF_RECORD_EXIT && type != PERF_RECORD_KSYMBOL)
        return false;
    struct perf_sample trailer;
    size_t trailer_size = perf_sample_read_trailer(header, record, &trailer);
    *change = (struct task_change){
        .time = trailer.time, .position = record->position, .kind = CHANGE_MAP, .cpu = trailer.cpu};
    struct cursor body = record->body;
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT)
        return read_fork_or_exit(record, &body, change) && !body.failed;
    bool matters = true;
    if (type == PERF_RECORD_KSYMBOL) {
        matters = read_kernel_symbol(&body, change);
    } else {
        change->pid = read_u32(&body);
        change->tid = read_u32(&body);
        if (type == PERF_RECORD_COMM)
            change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
        else
            matters = read_map(record, &body, change);
    }
    if (type == PERF_RECORD_MMAP2 && !body.failed)
        read_version_block(body, trailer_size, change);
    if (matters)
        change->text = read_text(&body, strings);
    return matters && !body.failed;
}

int compare_task_changes(const void *a, const void *b)
{
    const struct task_change *first = a, *second = b;
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->position, second->position);
}
