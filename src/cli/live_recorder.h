// Records in a child process and hands over each period as a temporary file. The recorder takes a process's signals and
// standard streams for itself, and in a child it leaves them to a program that drives the terminal.
#pragma once

#include "base/arena.h"
#include "base/scratch_folder.h"
#include "base/text.h"
#include "record/options.h"

struct live_recorder {
    pid_t child;
    int socket; // readable when live_recorder_receive() has work; -1 once the recording has ended
    struct scratch_folder folder;
    char *period;           // the file of the newest period that has not been discarded, or NULL
    char *kept_period;      // or NULL
    bool is_idle;           // the last period had no samples, and was discarded at once
    struct arena arena;     // for the warnings
    string_vector warnings; // each once
    bool has_failed;
    struct error error; // why it has
};

// record(), or a function that wraps it.
typedef bool record_function(const struct record_options *options, struct record_result *result, struct error *error);

// Starts to record in periods of `options.every`. It forks, so this process must have no other thread. A command gets
// /dev/null in place of each standard stream that is a terminal. Free the recorder even after a failure.
bool live_recorder_start(struct live_recorder *recorder, struct record_options options, record_function *record,
                         struct error *error);

// Takes in what the child has sent, without waiting. A new period replaces an older one, so files do not pile up.
void live_recorder_receive(struct live_recorder *recorder);

// Deletes the files of `period`, if there is one.
void live_recorder_discard_period(struct live_recorder *recorder);

// Makes `period` the kept one, for a reader that will go back to its files, and deletes the one kept before.
void live_recorder_keep_period(struct live_recorder *recorder);

// Ends the recording and any command, as the end of a duration does. Returns the exit status that record() gave.
int live_recorder_stop(struct live_recorder *recorder);

void live_recorder_free(struct live_recorder *recorder);
