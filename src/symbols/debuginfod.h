// Fetches binaries and debug info by build id through libdebuginfod, if $DEBUGINFOD_URLS names servers.
#pragma once

#include "object/build_id.h"

#include <pthread.h>

enum debuginfod_part { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_INFO };

// A zeroed client is ready, and threads may share it. The library is loaded on first use.
struct debuginfod {
    pthread_mutex_t lock;
    struct debuginfod_session *session;
    const char *failure; // why the client has stopped asking, or NULL
};

bool debuginfod_is_wanted(void);

// Returns a descriptor to close and sets a path to free(), or returns -1. After servers have been silent for a few
// seconds or unreachable, it sets `failure`, and later calls fail at once.
int debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_part part, const struct build_id *id, char **path);

void debuginfod_free(struct debuginfod *debuginfod);
