// An event of a recording: a perf_event_attr of any version and byte order, with its name and its unit.
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"
#include "formats/perf/format.h"

struct perf_event {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t period; // or the frequency, if that flag is set
    uint64_t sample_type, read_format, branch_sample_type;
    uint64_t flags;
    uint64_t user_registers; // a mask
    uint32_t stack_copy_size;
    int32_t clock;
    uint32_t max_stack;
    uint64_t sample_count; // from the scan
};

// Reads one attribute, as far as its own size says, and gives the event perf's usual name for it. Returns false if the
// attribute is too short.
bool perf_event_read(struct perf_event *event, struct cursor *cursor, struct arena *arena);

static inline bool perf_event_has(const struct perf_event *event, enum attribute_flag flag)
{
    return event->flags >> flag & 1;
}

static inline bool perf_event_is_software(const struct perf_event *event, enum perf_sw_ids id)
{
    return event->type == PERF_TYPE_SOFTWARE && event->config == id;
}

// Since 6.16, `perf record --off-cpu` has a BPF program write its samples, whose own fields are then that program's.
static inline bool perf_event_has_off_cpu_payload(const struct perf_event *event)
{
    return event->sample_type & PERF_SAMPLE_RAW && perf_event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT) &&
           starts_with(event->name, "offcpu-time");
}

static inline bool perf_event_has_callchains(const struct perf_event *event)
{
    return event->sample_type & PERF_SAMPLE_CALLCHAIN || perf_event_has_off_cpu_payload(event);
}

// Whether its samples fall where the CPU time goes: it is a clock, or cycles.
static inline bool perf_event_samples_time(const struct perf_event *event)
{
    return perf_event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           perf_event_is_software(event, PERF_COUNT_SW_TASK_CLOCK) ||
           (event->type == PERF_TYPE_HARDWARE && (uint32_t)event->config == PERF_COUNT_HW_CPU_CYCLES);
}

// Returns perf's name for a hardware or software event that every kernel knows, or NULL.
const char *generic_event_name(uint32_t type, uint64_t config);

// Returns the name without its PMU and modifiers, in the arena: "cycles" for "cpu_core/cycles,period=9/" and
// "cycles:ppp".
const char *perf_event_plain_name(const struct perf_event *event, struct arena *arena);

// Returns what the event's period counts, such as "nanoseconds". The string may lie in the arena.
const char *perf_event_unit(const struct perf_event *event, struct arena *arena);

// Returns the usual nanoseconds between the samples of a hardware event at a frequency, or 0 for any other.
static inline uint64_t perf_event_interval(const struct perf_event *event)
{
    bool is_paced = event->type != PERF_TYPE_SOFTWARE && perf_event_has(event, ATTRIBUTE_FREQUENCY);
    return is_paced ? NANOSECONDS_PER_SECOND / MAX(event->period, 1) : 0;
}
