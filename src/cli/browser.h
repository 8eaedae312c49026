#pragma once

// Starts $BROWSER or xdg-open on a file or a URL, and does not wait. Warns if that fails.
void open_in_browser(const char *place);
