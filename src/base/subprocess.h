// Runs a job in a separate process. A library must not fork without exec in a host that has threads, so this spawns
// the perflame program under a special name, and its main() dispatches to the job.
#pragma once

#include "base/memory.h"

#include <signal.h>

// The subprocess's argv[0]. A perflame of another version does not answer to it.
#define SUBPROCESS_NAME ("perflame-subprocess-" PERFLAME_VERSION)

// The subprocess's descriptors: its end of the lifeline, and then the files that it was given.
enum { SUBPROCESS_LIFELINE = 3, SUBPROCESS_FIRST_FILE, SUBPROCESS_MOST_FILES = 2 };

struct subprocess {
    pid_t pid;    // 0 if none was started
    int lifeline; // a socket on which each side reads the end of the file when the other side ends
};

// Starts a subprocess, which inherits the caller's signal mask. `arguments` are SUBPROCESS_NAME, the job's name, the
// job's arguments and NULL. The files stay the caller's. Returns false with errno set.
bool subprocess_start(struct subprocess *process, const char *const *arguments, const int *files, size_t file_count);

// Ends the lifeline and waits for the subprocess to exit, if one was started. It is safe in a signal handler.
void subprocess_finish(struct subprocess *process);

// Blocks all signals in this thread, and returns the mask to restore with pthread_sigmask().
sigset_t block_all_signals(void);

// Returns the path of the perflame program, as a string to free(). The default looks beside the binary that holds this
// code, as in a build tree, and otherwise in the installation's bin folder. perflame itself links its own definition.
char *subprocess_program(void);
