// Decides which of a recording's events the profile shows, and in what unit.
#pragma once

#include "formats/perf/load/session.h"

// Sets the session's `events` and `off_cpu`, and the profile's unit. Fails if the recording lacks what the options ask
// for.
bool choose_events(struct session *session, struct error *error);
