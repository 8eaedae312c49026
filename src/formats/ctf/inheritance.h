// Finds the mappings that forked processes got from their parents and have samples in. Trace Compass does not know that
// a child has its parent's files, so those are written again for the child. To repeat every mapping would make a trace
// grow with the number of processes times that of mappings.
#pragma once

#include "process/tasks.h"

struct inherited_mapping {
    uint32_t fork;    // the comm interval with which the child began
    uint32_t mapping; // in the tasks' `mappings`
};

typedef TABLE(struct inherited_mapping) inherited_mappings;

// Returns an array to free(), by comm interval: the interval with which a fork began its process, or NONE if there was
// no fork or an exec has followed it.
uint32_t *find_forks(const struct tasks *tasks);

// Adds the inherited mappings in which a process has these addresses at some time. `forks` is from find_forks().
void note_inherited_mappings(inherited_mappings *found, const struct tasks *tasks, const uint32_t *forks, uint32_t pid,
                             uint64_t time, const number_vector *addresses);
