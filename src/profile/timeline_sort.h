// Puts a profile's timeline in order, once its inputs have been read.
#pragma once

#include "profile/profile.h"

// Sorts each list by time. Ties are broken by content, so the order does not depend on the number of jobs.
void timeline_sort(struct profile *profile);
