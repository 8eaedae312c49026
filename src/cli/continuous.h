// `record --db`: each period is named and pushed when it ends, or waits in a spool while the server is away.
#pragma once

#include "cli/command.h"

extern const struct option_group spool_options;

// Sets the recorder's output, unless the user has, and its `on_period`. Fails, and gives NULL, on what waiting will not
// mend: a wrong password, say.
struct continuous *continuous_start(struct settings *settings, struct error *error);

// Once the recorder has returned. Fails if a period is neither stored nor in the spool.
bool continuous_finish(struct continuous *continuous);
