// Keeps a thread stopped while probes are placed, and follows it through a fork or an exec, so that new code runs no
// instruction unprobed. The thread must be waiting at a probe, where a stop cuts no system call short.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Set the first three members, and zero the rest.
struct hold {
    uint32_t pid, tid;
    uint32_t own_child; // whose exit is left for its parent to collect
    uint32_t child;     // of a fork, which is stopped too; or 0
    int signal;         // one that was on its way when the thread stopped
    bool is_stopped;
};

// Asks the thread to stop once it leaves the probe. Returns false if it cannot be traced.
bool hold_begin(const struct hold *hold);

// Waits for that stop. Returns false if the thread has ended.
bool hold_await(struct hold *hold);

// Lets the thread run until it has forked or has begun another program. Returns the stopped process that is new or
// changed, or 0 if the call failed. Only a process's first thread may be followed through an exec.
uint32_t hold_follow(struct hold *hold);

// Lets the thread and its child go.
void hold_end(const struct hold *hold);
