// Continuous profiling, as in `record --db`. Each period of a recording is symbolized and pushed when it ends. While
// the server is unreachable, periods wait in a spool on the disk.
#pragma once

#include "fleet/push.h"

// All that these point to must outlive the pusher.
struct continuous_options {
    const char *url;
    struct access_options access;
    struct push_options push;
    uint64_t period;       // in nanoseconds
    bool keeps_recordings; // otherwise a period's file is removed once it is stored or spooled
    void (*notice)(const char *format, ...) PRINTF_LIKE(1, 2);
    void (*warning)(const char *format, ...) PRINTF_LIKE(1, 2);
};

// Opens the server and the spool. An unreachable server only causes a warning. Returns NULL on a failure that waiting
// will not mend, such as a wrong password.
struct continuous *continuous_start(struct continuous_options options, struct error *error);

// Returns a path in the spool for recordings that are not kept. The next run finds them there if this one is killed.
// The pusher owns the string.
const char *continuous_recording_path(struct continuous *continuous);

// Pushes or spools one finished period, and then catches up on the spool. It is the recorder's `on_period`, with the
// pusher as its context.
void continuous_push_period(void *context, const char *path, uint64_t samples);

// Sends what it can of the spool, and frees the pusher. Returns false if a period was neither stored nor spooled.
bool continuous_finish(struct continuous *continuous);
