// Remembers the settings that this process was started with and that recording changes, so that a command gets them as
// it would have without us. They belong to the whole process, and so does this module's state.
#pragma once

#include <stdbool.h>

// Saves the signal mask, the action of SIGCHLD, the limit on open files and the priority. Only the first call does
// anything, and it must come before any of them changes.
void inherited_save(void);

// Gives all of them back to the calling process, which is about to exec a command.
void inherited_restore(void);

// Has the calling thread run as soon after it wakes as this user may ask for.
void inherited_raise_priority(void);

// Gives the calling thread its first priority back.
void inherited_restore_priority(void);

// Whether this process was started with the signal blocked.
bool inherited_blocks(int signal);
