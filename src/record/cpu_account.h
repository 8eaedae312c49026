// Checks the samples against the CPU time that the kernel has charged to the target's processes. What the samples miss
// is stored, to be drawn as [not sampled].
#pragma once

#include "base/byte_buffer.h"
#include "base/table.h"
#include "formats/perf/unsampled.h"

// Times are in nanoseconds. A process's CPU time here is its own, without that of its children.
struct charged_process {
    uint32_t pid;
    bool is_alive;
    uint64_t charged;      // when last read
    uint64_t baseline;     // `charged` when the recording began
    uint64_t explained_at; // when it was born, or last got an entry in `unsampled`
    uint64_t explained;    // by samples, or by an entry in `unsampled`
};

// A zeroed account is empty, and is off until its period is set.
struct cpu_account {
    uint64_t period; // between samples
    TABLE(struct charged_process) processes;
    index_vector living; // numbers in `processes`; a parent comes before its children
    uint64_t baseline;   // of all processes, with the children that they had waited for
    uint64_t own_time;   // of all processes since the recording began, as far as it was read
    uint64_t charged;    // the best lower bound on all CPU time since then
    uint64_t sampled, explained, settled;
    uint64_t dropped; // The caller adds the time of the samples that it has left out.
    unsampled_vector unsampled;
    uint64_t explained_at, next_reading;
    // If this is set, the time that would be put down to the first process goes to it: the repeater's latest run.
    struct account_stand_in {
        uint32_t pid;
        uint64_t start;
    } stand_in;
};

// Follows a process, unless that is done already. If `was_running`, the time that it has used so far does not count.
// Time that belongs to no known process is put down to the first one.
void cpu_account_add_process(struct cpu_account *account, uint32_t pid, bool was_running);

// Takes a pid that the kernel has given to a new process.
void cpu_account_add_birth(struct cpu_account *account, uint32_t pid);

// Counts a sample that stands for `weight` nanoseconds of the process.
void cpu_account_add_sample(struct cpu_account *account, uint32_t pid, uint64_t weight);

// Reads the kernel's figures, if it is time to. All samples until now must have been added.
void cpu_account_update(struct cpu_account *account);

// Appends the time that was not sampled since the last call to a FEATURE_UNSAMPLED section, unless it is within the
// error of sampling. `command_time` is what the command and its children had used when it was waited for, or 0.
// Returns the time appended.
uint64_t cpu_account_settle(struct cpu_account *account, uint64_t command_time, byte_buffer *feature);

// Appends the processes that still run.
void cpu_account_list_living(const struct cpu_account *account, index_vector *processes);

void cpu_account_free(struct cpu_account *account);
