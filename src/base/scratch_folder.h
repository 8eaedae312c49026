// A hidden folder that is removed with all that it holds, however this process ends.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// A zeroed one may be removed.
struct scratch_folder {
    char *path;
    // A signal handler could neither walk a tree nor belong in a library, so a process waits for our end of a pipe to
    // close.
    pid_t sweeper;
    int lifeline;
};

// For its owner alone. Returns false with errno set.
bool scratch_folder_create(struct scratch_folder *folder, const char *parent);
void scratch_folder_remove(struct scratch_folder *folder);
