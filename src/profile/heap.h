// The measures of a heap profile. A profile has each as an event of this name.
#pragma once

enum heap_measure {
    HEAP_ALLOCATED,
    HEAP_ALLOCATIONS,
    HEAP_PEAK,
    HEAP_LEAKED,
    HEAP_LIVE,
    // These are only for writers, in the timeline.
    HEAP_HELD_BLOCKS, // how many blocks the shown one of the last three has, or else HEAP_LIVE
    HEAP_OBTAINED,    // What is live at a time is the sum of these until then,
    HEAP_RELEASED,    // less the sum of these.
    HEAP_MEASURE_COUNT,
};

// Which measures a writer needs in the timeline, beside the shown one.
enum heap_detail {
    HEAP_SHOWN_ONLY,
    HEAP_TOTALS,  // if one is shown: the bytes and the blocks that were allocated, and that were held
    HEAP_HISTORY, // all that a user can choose, what was live at each time, and the resident sizes
};

static inline const char *heap_measure_name(enum heap_measure measure)
{
    static const char *const names[] = {"allocated", "allocations", "peak",          "leaked",
                                        "live",      "heap:blocks", "heap:obtained", "heap:released"};
    return names[measure];
}
