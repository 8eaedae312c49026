// Turns the scheduler's events into what each thread and CPU did when.
#pragma once

#include "formats/perf/load/loader.h"
#include "formats/perf/scheduler.h"

// Adds to the profile's timeline. The scheduler must have been finished.
void perf_add_schedule(struct perf_loader *loader, const struct scheduler *scheduler);

// Returns the profile's thread as it was at this time, or NONE if the options leave it out.
uint32_t perf_selected_thread(struct perf_loader *loader, uint32_t pid, uint32_t tid, uint64_t time);
