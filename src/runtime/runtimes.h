// Finds the runtimes in a recording's processes, and follows them through fork, exec and exit.
#pragma once

#include "process/module_map.h"
#include "runtime/runtime.h"
#include "unwind/sample.h"

// A runtime in a process, for the time between its mapping and an exec or the process's end.
struct hosted_runtime {
    struct runtime_process process;
    uint64_t from, until;
    bool is_open, is_dead;       // Its memory has been opened, or tried; its process had ended at the last sweep.
    uint64_t described_at;       // to the BPF program, by the user of the set
    struct hosted_runtime *next; // of the same pid
};

struct runtime_host {
    uint32_t pid;
    struct hosted_runtime *first;
};

typedef VECTOR(struct hosted_runtime *) hosted_vector;

// Set `module_map` and leave the rest zeroed. The set must not move, and must be freed before the module map.
struct runtimes {
    struct module_map *module_map;
    struct runtime_namer namer;
    hosted_vector fresh;    // those that updates have added; the user may empty it
    hosted_vector selected; // by runtimes_select()
    string_vector messages; // for the user, who frees and removes them
    uint64_t patience;      // the least of the runtimes that had a sample since the last update, or 0

    // The rest is private.
    struct foreign_unwinder unwinder;
    VECTOR(struct runtime_binary *) binaries; // numbered as in the module map; NULL for one without a runtime
    TABLE(uint32_t) examined;                 // numbers of binaries
    TABLE(struct runtime_host) hosts;
    struct remote_cache cache;
    struct string_table told;
    uint64_t last_sweep;
    long openings; // since the processes' memories were last closed
};

// Takes in changes that the tasks and the module map have already taken, in the order of time. From here on, reads of
// the processes' memory see it as it is now.
void runtimes_update(struct runtimes *runtimes, const task_change_vector *changes);

// Opens the process's memory and attaches its runtime, unless that is done. Returns whether it has an instance.
bool runtimes_attach(struct runtimes *runtimes, struct hosted_runtime *hosted);

// Chooses the runtimes of a sample's process, for the calls below. Returns the unwinder of their frames on the native
// stack, or NULL if there is none.
struct foreign_unwinder *runtimes_select(struct runtimes *runtimes, uint32_t pid, uint32_t tid, uint64_t time);

// Returns the selected runtime whose frames lie on the heap, or NULL. A process can have only one.
struct runtime_process *runtimes_selected_interpreter(const struct runtimes *runtimes);

// Whether any process has lately had a runtime whose frames lie on the heap.
bool runtimes_have_interpreter(const struct runtimes *runtimes);

// Adds the message that a runtime's frames cannot be read, unless it has been given before.
void runtimes_tell_of_problem(struct runtimes *runtimes, const struct runtime_binary *binary, const char *problem);

void runtimes_free(struct runtimes *runtimes);
