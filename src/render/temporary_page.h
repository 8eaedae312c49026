// Chooses a place for the viewer's page when the user gives no name. A browser reads the page after perflame has
// exited, and again on each reload, so only a later run can remove it.
#pragma once

#include "base/error.h"

// Returns a path in a new private folder of $TMPDIR, as a string to free(), or NULL on failure. It also removes this
// user's earlier pages that have been neither written nor read for a day.
char *temporary_page_create(struct error *error);

// Removes the folder of a page that was not written after all.
void temporary_page_discard(const char *path);
