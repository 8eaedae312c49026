// How long work tells its caller where it stands.
#pragma once

#include <stdint.h>

struct progress {
    // May be NULL. Called often, from any thread.
    void (*update)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

static inline void report_progress(const struct progress *progress, const char *stage, uint64_t done, uint64_t total)
{
    if (progress->update)
        progress->update(progress->context, stage, done, total);
}
