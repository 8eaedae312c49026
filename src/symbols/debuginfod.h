// Fetching binaries and debug info by build id, through libdebuginfod, when $DEBUGINFOD_URLS asks for it.
#pragma once

#include "object/build_id.h"

#include <pthread.h>

enum debuginfod_part { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_INFO };

// A zeroed one is ready, for any thread. The library is loaded on first use.
struct debuginfod {
    pthread_mutex_t lock;
    struct debuginfod_session *session;
    const char *failure; // why no more is asked, or NULL
};

bool debuginfod_is_wanted(void);

// Returns a descriptor and a path to free(), or -1. Servers that stay silent are waited for once, for a few seconds.
int debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_part part, const struct build_id *id, char **path);

void debuginfod_free(struct debuginfod *debuginfod);
