// The pages that `view` writes when it is given no name. A browser reads one after we have gone, and again on each
// reload, so a later `view` removes it.
#pragma once

#include "base/error.h"

// Gives a path in a new folder of $TMPDIR that keeps other users out, as a string to free(); or NULL.
// Removes this user's earlier pages that were neither written nor read for a day.
char *temporary_page_create(struct error *error);

// For a page that was not written after all.
void temporary_page_discard(const char *path);
