// Merges the workers' stacks of locations into the profile's stacks of frames, on all cores.
#pragma once

#include "builder/frames.h"
#include "builder/worker.h"

// Names the workers' locations and moves their samples into the profile. The workers must have been flushed; any of
// them may still be zeroed.
void assemble_profile(struct frame_builder *frames, struct worker *workers, unsigned count);
