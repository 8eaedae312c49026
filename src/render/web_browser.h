// Opens a page in the user's web browser.
#pragma once

#include "base/error.h"

// Starts $BROWSER or xdg-open on a file or a URL, and leaves it running. Fails if that cannot be started, or exits with
// an error within a second.
bool web_browser_open(const char *place, struct error *error);
