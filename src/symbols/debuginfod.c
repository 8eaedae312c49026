#include "symbols/debuginfod.h"

#include "base/clock.h"
#include "base/library.h"

#include <errno.h>

enum { DEFAULT_PATIENCE_SECONDS = 5 };

typedef int find_function(void *client, const unsigned char *id, int size, char **path);

struct debuginfod_session {
    void *client;
    void *(*begin)(void);
    void (*end)(void *client);
    find_function *find_executable, *find_debug_info;
    void (*set_progress)(void *client, int (*watch)(void *client, long done, long total));
    uint64_t patience, last_progress;
    long bytes_seen;
    bool gave_up;
};

// The library calls back on the thread that asks.
static _Thread_local struct debuginfod_session *asking;

bool debuginfod_is_wanted(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

// The library's own limit is 90 seconds, for each of three tries at each file.
static int watch(void *client, long done, long total)
{
    (void)client;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (total > 0 && done > asking->bytes_seen) { // without a total, `done` counts the waiting
        asking->bytes_seen = done;
        asking->last_progress = now;
    }
    asking->gave_up |= now - asking->last_progress > asking->patience;
    return asking->gave_up;
}

static const char *start_session(struct debuginfod_session *session)
{
    const struct library_function functions[] = {
        {"debuginfod_begin", &session->begin},
        {"debuginfod_end", &session->end},
        {"debuginfod_find_executable", &session->find_executable},
        {"debuginfod_find_debuginfo", &session->find_debug_info},
        {"debuginfod_set_progressfn", &session->set_progress},
    };
    if (!load_library("libdebuginfod.so.1", functions, COUNT_OF(functions)) || !(session->client = session->begin()))
        return "libdebuginfod.so.1 cannot be loaded. Install libdebuginfod1";
    const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
    uint32_t seconds = timeout ? (uint32_t)strtoul(timeout, NULL, 10) : 0;
    session->patience = (seconds ? seconds : DEFAULT_PATIENCE_SECONDS) * NANOSECONDS_PER_SECOND;
    session->set_progress(session->client, watch);
    return NULL;
}

int debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_part part, const struct build_id *id, char **path)
{
    pthread_mutex_lock(&debuginfod->lock);
    if (!debuginfod->session) {
        debuginfod->session = allocate(1, sizeof *debuginfod->session);
        debuginfod->failure = start_session(debuginfod->session);
    }
    int result = -1;
    if (!debuginfod->failure) {
        struct debuginfod_session *session = asking = debuginfod->session;
        session->last_progress = clock_now(CLOCK_MONOTONIC);
        session->bytes_seen = 0;
        find_function *find = part == DEBUGINFOD_EXECUTABLE ? session->find_executable : session->find_debug_info;
        result = find(session->client, id->bytes, id->size, path);
        if (result < 0 && (session->gave_up || result == -ETIME || result == -ETIMEDOUT))
            debuginfod->failure = "no server answered in time. Check them, or raise DEBUGINFOD_TIMEOUT (seconds)";
        else if (result == -ECONNREFUSED || result == -EHOSTUNREACH)
            debuginfod->failure = "no server could be reached. Check them, or unset it";
    }
    pthread_mutex_unlock(&debuginfod->lock);
    return MAX(result, -1);
}

void debuginfod_free(struct debuginfod *debuginfod)
{
    if (debuginfod->session && debuginfod->session->client)
        debuginfod->session->end(debuginfod->session->client);
    free(debuginfod->session);
}
