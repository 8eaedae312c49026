// Reads the optional sections of a perf.data's header, which perf calls features.
#include "formats/perf/header.h"

#include "process/tasks.h"

const char *perf_header_copy_string(struct perf_header *header, struct cursor field)
{
    return arena_copy(&header->arena, field.next, strnlen((const char *)field.next, cursor_left(&field)));
}

static const char *read_counted_string(struct perf_header *header, struct cursor *section)
{
    return perf_header_copy_string(header, read_part(section, read_u32(section)));
}

void perf_header_read_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
    cursor_skip(&body, 4); // pid
    struct bytes id = read_bytes(&body, 20);
    uint8_t size = read_u8(&body);
    cursor_skip(&body, 3);
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    if (misc & MISC_BUILD_ID_SIZE)
        id.size = MIN(id.size, size);
    const char *path = perf_header_copy_string(header, body);
    if (mode == PERF_RECORD_MISC_KERNEL && starts_with(base_name(path), "vmlinux"))
        path = KERNEL_NAME;
    vector_push(&header->build_ids, (struct recorded_build_id){path, build_id_from(id)});
}

static void read_build_ids(struct perf_header *header, struct cursor *section)
{
    while (cursor_left(section)) {
        cursor_skip(section, 4); // type
        uint16_t misc = read_u16(section), size = read_u16(section);
        perf_header_read_build_id(header, misc, read_part(section, (uint64_t)size - RECORD_HEADER_SIZE));
    }
}

static void read_command_line(struct perf_header *header, struct cursor *section)
{
    header->command_line.count = 0;
    for (uint32_t count = read_u32(section); count > 0 && cursor_left(section); count--) {
        const char *word = read_counted_string(header, section);
        vector_push(&header->command_line, word);
    }
}

static void read_event_names(struct perf_header *header, struct cursor *section)
{
    uint32_t count = read_u32(section), attribute_size = read_u32(section);
    for (uint32_t i = 0; i < count && cursor_skip(section, attribute_size); i++) {
        uint32_t id_count = read_u32(section);
        const char *name = read_counted_string(header, section);
        struct cursor ids = read_part(section, id_count * UINT64_C(8));
        uint32_t event = id_count ? perf_header_event_of(header, read_u64(&ids)) : NONE;
        event = event == NONE ? i : event;
        if (event < header->events.count && *name)
            header->events.items[event].name = name;
    }
}

static void read_capabilities(struct perf_header *header, struct cursor *section)
{
    for (uint32_t count = read_u32(section); count > 0 && !section->failed; count--) {
        const char *name = read_counted_string(header, section), *value = read_counted_string(header, section);
        if (equal_strings(name, "branches"))
            header->lbr_depth = (uint32_t)strtoul(value, NULL, 10);
    }
}

static void read_joins(struct perf_header *header, struct cursor *section)
{
    while (cursor_left(section) >= sizeof(struct join)) {
        struct join *join = table_entry(&header->joins, &(uint32_t){read_u32(section)});
        join->caller = read_u32(section);
        join->address = read_u64(section);
    }
}

void perf_header_read_feature(struct perf_header *header, uint64_t feature, struct cursor section)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        tracepoints_read(&header->tracepoints, read_bytes(&section, cursor_left(&section)));
        break;
    case FEATURE_BUILD_ID:
        read_build_ids(header, &section);
        break;
    case FEATURE_HOSTNAME:
        header->host = read_counted_string(header, &section);
        break;
    case FEATURE_OSRELEASE:
        header->kernel_release = read_counted_string(header, &section);
        break;
    case FEATURE_ARCH:
        header->architecture = read_counted_string(header, &section);
        break;
    case FEATURE_CMDLINE:
        read_command_line(header, &section);
        break;
    case FEATURE_SHAREABLE_COMMAND:
        if (read_u32(&section) == SHAREABLE_COMMAND_VERSION)
            header->command = read_counted_string(header, &section);
        break;
    case FEATURE_EVENT_DESC:
        read_event_names(header, &section);
        break;
    case FEATURE_JOINS:
        read_joins(header, &section);
        break;
    case FEATURE_UNSAMPLED:
        unsampled_read(&header->unsampled, section);
        break;
    case FEATURE_JOB_FILES:
        job_files_read(&header->job_files, &header->arena, section);
        break;
    case FEATURE_INTERRUPTED:
        header->was_interrupted = true;
        if (read_u32(&section) == INTERRUPTED_VERSION)
            header->has_crashed = read_u32(&section) != 0; // the signal
        break;
    case FEATURE_STAT:
        header->is_counts_only = true;
        break;
    case FEATURE_DIR_FORMAT:
        header->is_folder_head = true;
        break;
    case FEATURE_CPU_PMU_CAPS:
        read_capabilities(header, &section);
        break;
    case FEATURE_CLOCK_DATA:
        cursor_skip(&section, 8); // version, clock id
        header->wall_clock = read_u64(&section);
        header->wall_clock_reference = read_u64(&section);
        break;
    default:
        break;
    }
}
