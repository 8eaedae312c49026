#include "formats/perf/event.h"

#include "base/text.h"
#include "profile/heap.h"

#include <inttypes.h>

static const char *const hardware_names[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

const char *generic_event_name(uint32_t type, uint64_t config)
{
    uint32_t id = (uint32_t)config; // on hybrid CPUs the upper half picks the kind of core
    if (type == PERF_TYPE_HARDWARE && id < COUNT_OF(hardware_names))
        return hardware_names[id];
    return type == PERF_TYPE_SOFTWARE && config < COUNT_OF(software_names) ? software_names[config] : NULL;
}

static const char *usual_name(const struct perf_event *event, struct arena *arena)
{
    if (generic_event_name(event->type, event->config))
        return generic_event_name(event->type, event->config);
    if (event->type == PERF_TYPE_RAW)
        return arena_format(arena, "r%" PRIx64, event->config);
    if (event->type == PERF_TYPE_TRACEPOINT)
        return arena_format(arena, "tracepoint-%" PRIu64, event->config);
    return arena_format(arena, "event-%u-0x%" PRIx64, event->type, event->config);
}

// Big-endian compilers fill a bit field from the top.
static uint64_t read_bit_field(struct cursor *cursor)
{
    uint64_t bits = read_u64(cursor), reversed = 0;
    for (unsigned i = 0; i < 64; i++)
        reversed |= (bits >> i & 1) << (63 - i);
    return cursor->swap != HOST_IS_BIG_ENDIAN ? reversed : bits;
}

bool perf_event_read(struct perf_event *event, struct cursor *cursor, struct arena *arena)
{
    *event = (struct perf_event){.type = read_u32(cursor)};
    uint32_t size = read_u32(cursor);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    if (size < PERF_ATTR_SIZE_VER0)
        return false;
    // Fields that an old attribute lacks read as zero.
    struct cursor fields = read_part(cursor, size - 8);
    event->config = read_u64(&fields);
    event->period = read_u64(&fields);
    event->sample_type = read_u64(&fields);
    event->read_format = read_u64(&fields);
    event->flags = read_bit_field(&fields);
    cursor_skip(&fields, 24); // wakeup_events, bp_type, config1, config2
    event->branch_sample_type = read_u64(&fields);
    event->user_registers = read_u64(&fields);
    event->stack_copy_size = read_u32(&fields);
    event->clock = (int32_t)read_u32(&fields);
    cursor_skip(&fields, 12); // sample_regs_intr, aux_watermark
    event->max_stack = read_u16(&fields);
    event->name = usual_name(event, arena);
    return !cursor->failed;
}

const char *perf_event_plain_name(const struct perf_event *event, struct arena *arena)
{
    const char *name = event->name, *slash = strchr(name, '/');
    if (event->type == PERF_TYPE_TRACEPOINT)
        return arena_copy(arena, name, strcspn(name, "/"));
    if (slash && slash[1] != '/' && slash[1 + strcspn(slash + 1, "=,/")] != '=')
        name = slash + 1;
    return arena_copy(arena, name, strcspn(name, ":,/"));
}

const char *perf_event_unit(const struct perf_event *event, struct arena *arena)
{
    if (perf_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
        perf_event_is_software(event, PERF_COUNT_SW_TASK_CLOCK) || starts_with(event->name, "offcpu-time"))
        return "nanoseconds";
    if (event->type == PERF_TYPE_TRACEPOINT)
        return "events";
    if (equal_strings(event->name, heap_measure_name(HEAP_ALLOCATED)))
        return "bytes";
    bool generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_SOFTWARE;
    return generic ? usual_name(event, arena) : perf_event_plain_name(event, arena);
}
