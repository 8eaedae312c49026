// Handing a profile to the Firefox Profiler, which runs in the browser and fetches it from a server on loopback.
#pragma once

#include "cli/settings.h"

// Reads the inputs, opens the browser, and serves until interrupted. Returns the exit status.
int view_in_firefox(struct settings *settings);
