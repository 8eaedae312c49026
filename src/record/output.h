// The file that a recording goes to. It takes its name only once recording has begun, so that a failure before then
// leaves an earlier recording alone.
#pragma once

#include "base/error.h"

struct record_output {
    const char *path;
    char *staging; // NULL once it is in place, and for a device
    int descriptor;
    bool is_device;
};

bool record_output_create(struct record_output *output, const char *path, struct error *error);

// Keeps an earlier recording and its symbols as PATH.old.
bool record_output_install(struct record_output *output, struct error *error);

void record_output_close(struct record_output *output);
