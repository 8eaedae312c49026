// A hidden temporary folder that is removed with its contents, however this process ends.
//
// A signal handler cannot walk a tree and does not belong in a library. So a subprocess, the sweeper, waits for this
// process to end and then removes the folder.
#pragma once

#include "base/subprocess.h"

struct scratch_folder {
    char *path;
    // The handler of a fatal signal should call subprocess_finish() on this. Otherwise the folder outlasts the process
    // by a moment, or for good if the sweeper dies with it, as in a container.
    struct subprocess sweeper;
};

// Creates a folder in `parent` that only its owner may enter. Returns false with errno set. A sweeper that cannot be
// started is not a failure.
bool scratch_folder_create(struct scratch_folder *folder, const char *parent);

// Removes the folder and ends the sweeper. It accepts a zeroed struct.
void scratch_folder_remove(struct scratch_folder *folder);

// The sweeper's job, which main() runs in the subprocess.
#define SWEEPER_JOB "sweep"
void scratch_folder_run_sweeper(const char *path);
