// Creates and names the file that a recording goes to. The file takes its name only once recording has begun, so that a
// failure before then leaves an earlier recording alone. It is locked while it is open, which tells other recorders to
// keep off.
#pragma once

#include "base/error.h"

struct record_output {
    char *path; // where the file is now
    int descriptor;
    bool is_device;
    bool is_staged; // it is removed when closed
};

// Creates the file under a temporary name beside `path`, or opens the device there. Close it even after a failure.
bool record_output_create(struct record_output *output, const char *path, struct error *error);

// Names the file `path`, and keeps an earlier recording as PATH.old. If either belongs to a recorder that still runs,
// or ran after `start_time` (CLOCK_REALTIME; 0 if unknown), the file is named PATH.2, PATH.3 or so on instead. After a
// failure it keeps its temporary name, and is no longer removed.
bool record_output_install(struct record_output *output, const char *path, uint64_t start_time, struct error *error);

// Updates `path` if someone has moved the file. Returns false if it has been deleted.
bool record_output_locate(struct record_output *output);

void record_output_close(struct record_output *output);
