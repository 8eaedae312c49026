// Samples a thread that is blocked, without stopping it.
#pragma once

#include "record/pipeline.h"

// Adds a sample of the event for the thread, and returns true. Adds none if the thread is running or has gone, or if
// the stack `must_be_complete` and is not.
bool blocked_thread_sample(struct record_pipeline *pipeline, const struct written_event *event, uint32_t pid,
                           uint32_t tid, uint64_t time, bool must_be_complete);
