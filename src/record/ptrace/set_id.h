// Gives a program back the privileges that tracing has cost it. The kernel withholds a program's set-user-ID,
// set-group-ID and file capabilities from a thread that is traced while it calls exec. A stop can fall into that
// moment. The exec is then repeated, untraced, before the program has run.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Whether the program that the stopped process has just loaded may have lost privileges.
bool set_id_was_withheld(uint32_t pid);

// Sets up a process that is about to run its first instruction to exec the same program again, once it is detached.
void set_id_repeat_exec(uint32_t pid);
