// Follows the heaps of a recording's processes, whichever way their allocations are seen, and writes the heap log: what
// was released, which processes ended, and how much of each was resident.
#pragma once

#include "process/tasks.h"
#include "record/heap/live_blocks.h"
#include "record/heap/protocol.h"

struct heap_process {
    struct live_blocks live; // It starts with the pid, which is the key.
    char name[16];           // after an exec that the kernel has reported, until the process is heard of
    uint64_t last_sample;    // Each sample of a process gets a time of its own, by which its release names it.
    uint64_t last_seen;      // alive
    uint64_t found_dead;     // when, or 0
    uint64_t resident;
};

// Set `mean`, and leave the rest zeroed. The set must not move.
struct heap_processes {
    uint64_t mean; // bytes between samples
    TABLE(struct heap_process) all;
    heap_entry_vector log;       // The user writes and empties it.
    struct string_table unheard; // names of programs that ended without a word
    uint64_t next_look;
};

// Takes in an allocation or a release. If it is to be written as a sample, returns its block; else one whose `sample`
// is 0.
struct live_block heap_processes_apply(struct heap_processes *processes, uint32_t pid, const struct heap_event *event);

// Takes in an exec, fork or exit that the kernel has reported. `name` is the change's text.
void heap_processes_change(struct heap_processes *processes, const struct task_change *change, const char *name);

// Reads how much of each process is resident, which also shows those that have ended.
void heap_processes_look(struct heap_processes *processes);

// Ends the processes that were found dead by `until`. All events up to then must have been applied.
void heap_processes_retire(struct heap_processes *processes, uint64_t until);

void heap_processes_free(struct heap_processes *processes);
