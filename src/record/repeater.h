// Runs a command several times as one target. The repeater is a process of its own that stands in for the command: it
// passes signals on, and ends as the last run did. The recorder leaves it out of the recording.
#pragma once

#include <stdint.h>

// The first argument that makes perflame a repeater, and the name of its thread.
#define REPEATER_NAME "perflame-repeat"

// Runs the command up to `count` times, one after the other. It stops after a run that fails, or when told to end.
_Noreturn void repeater_run(uint64_t count, char *const *command);
