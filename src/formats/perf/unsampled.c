#include "formats/perf/unsampled.h"

// The size is stored, so that fields can be added without a new version.
enum { ENTRY_SIZE = 32 };

// Years of a large machine's time. More is damage, and would overflow the sums.
#define LONGEST_AMOUNT (UINT64_C(1) << 56)

void unsampled_write(byte_buffer *feature, const unsampled_vector *entries)
{
    put_u32(feature, UNSAMPLED_VERSION);
    put_u32(feature, ENTRY_SIZE);
    for_each (entry, entries) {
        put_u64(feature, entry->start);
        put_u64(feature, entry->end);
        put_u64(feature, entry->amount);
        put_u32(feature, entry->pid);
        put_u32(feature, 0);
    }
}

void unsampled_read(unsampled_vector *entries, struct cursor section)
{
    uint32_t version = read_u32(&section), size = read_u32(&section);
    while (version == UNSAMPLED_VERSION && size >= ENTRY_SIZE && cursor_left(&section) >= size) {
        struct cursor fields = read_part(&section, size);
        struct unsampled_time entry = {.start = read_u64(&fields)};
        entry.end = read_u64(&fields);
        entry.amount = read_u64(&fields);
        entry.pid = read_u32(&fields);
        if (entry.start <= entry.end && entry.end < INT64_MAX && entry.amount < LONGEST_AMOUNT)
            vector_push(entries, entry);
    }
}
