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

// Has the sweeper remove the folder, and waits for that. It is for the handler of a signal that ends the process:
// otherwise the folder outlasts the process by a moment, or for good if the sweeper ends with it, as in a container.
void scratch_folder_sweep(const struct scratch_folder *folder);

// Removes the folder and ends the sweeper.
void scratch_folder_remove(struct scratch_folder *folder);
