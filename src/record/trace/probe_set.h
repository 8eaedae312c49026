// The probes that are in place, process by process. They follow what each process has mapped.
#pragma once

#include "record/trace/probe_plan.h"
#include "record/trace/probe_program.h"

// The probes that one process has in one file, for one function or as its gates or catches. Exits that may move
// are a group of their own.
struct probe_group {
    uint32_t pid, function;
    struct probed_file *file;
    const planned_vector *origin; // the file's list that they are from, or NULL
    uint64_t return_address;      // that it watches, or 0
    uint64_t since, until;        // Reports count only from the time in which all of its probes were there.
    uprobe_descriptors descriptors;
    // Of an entry whose exits may move: those in the file's list, and their latest group.
    const struct planned_probe *exits;
    uint32_t exit_group;
};

static inline bool probe_group_is_open(const struct probe_group *group)
{
    return group->until == UINT64_MAX;
}

struct placed_probe {
    struct planned_probe planned;
    uint32_t group;
};

struct probed_process {
    uint32_t pid;
    index_vector groups; // the open ones
    bool has_loader_gate;
    bool was_leaderless; // At the last look its first thread had ended, and others had not.
};

// Set `plan` and `program`, which are borrowed, and zero the rest.
struct probe_set {
    struct probe_plan *plan;
    struct probe_program *program;
    VECTOR(struct placed_probe) probes; // by the number in their cookies
    VECTOR(struct probe_group) groups;
    TABLE(struct probed_process) processes;
    struct uprobe_closer closer;
    bool has_failed; // to place a function's probes, which the user has been told
};

// Places what the process's files need, and removes the probes of files that it no longer maps. Returns whether the
// probes of any function are new.
bool probe_set_update(struct probe_set *set, uint32_t pid);

// Places only the gates, in a process that has yet to become the command.
void probe_set_place_gates(struct probe_set *set, uint32_t pid);

// Places some probes in a process as a group. Returns 0 or an errno.
int probe_set_place(struct probe_set *set, uint32_t pid, struct probed_file *file, const struct planned_probe *probes,
                    size_t count);

// Returns the file that a process has at an address, and turns that into the file's own; or NULL.
struct probed_file *probe_set_locate(struct probe_set *set, uint32_t pid, uint64_t *address);

// Probes the address to which a call from this entry probe will return. Returns false if it lies in no file.
bool probe_set_watch_return(struct probe_set *set, uint32_t entry, uint64_t address);

struct caller_probe {
    struct probed_file *file;
    struct planned_probe planned;
};

// Plans a probe that sees the calls of this entry probe return to an address, and sees nothing else. Returns false if
// there can be none.
bool probe_set_plan_in_caller(struct probe_set *set, uint32_t entry, uint64_t address, struct caller_probe *caller);

// Returns the probe's group, or NONE if it cannot be placed.
uint32_t probe_set_place_in_caller(struct probe_set *set, uint32_t entry, const struct caller_probe *caller);

// These remove the movable exits of an entry probe, and place them again. If that fails, the user is told, and the
// entry is removed.
void probe_set_remove_exits(struct probe_set *set, uint32_t entry);
void probe_set_restore_exits(struct probe_set *set, uint32_t entry);

// These remove one group, the probes of a function in all processes, and all the probes of a process.
void probe_set_remove_group(struct probe_set *set, uint32_t group);
void probe_set_remove_function(struct probe_set *set, uint32_t function);
void probe_set_remove_process(struct probe_set *set, struct probed_process *process);

// Waits until all the probes are gone.
void probe_set_free(struct probe_set *set);
