// From the scheduler's events to what each thread and CPU did when.
#pragma once

#include "formats/perf/load/session.h"
#include "formats/perf/scheduler.h"

// Adds to the profile's timeline. The scheduler has been finished.
void add_schedule(struct session *session, const struct scheduler *scheduler);

// The profile's thread as it was at this time, or NONE if the options leave it out.
uint32_t selected_thread_at(struct session *session, uint32_t pid, uint32_t tid, uint64_t time);

// For `schedule_only`, in place of all the steps that samples take.
bool load_schedule(struct session *session, struct error *error);
