#include "profile/timeline.h"

void timeline_cover(struct timeline *timeline, uint64_t start, uint64_t end, uint64_t wall_start)
{
    if (!end)
        return;
    uint64_t earliest = timeline->end ? MIN(timeline->start, start) : start;
    if (wall_start && (!timeline->wall_start || start < timeline->start))
        timeline->wall_start = wall_start - (start - earliest);
    else if (timeline->wall_start)
        timeline->wall_start -= timeline->start - earliest;
    timeline->start = earliest;
    timeline->end = MAX(timeline->end, end);
}

void timeline_free(struct timeline *timeline)
{
    vector_free(&timeline->samples);
    vector_free(&timeline->spans);
    vector_free(&timeline->marks);
    vector_free(&timeline->schedule);
    vector_free(&timeline->lifetimes);
    vector_free(&timeline->resident);
}
