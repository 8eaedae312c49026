// Moves the exits of a function that is called often into its callers. The kernel single-steps a probed `ret`, which
// may cost ten times the trap, but it emulates the jump or call that usually comes soon after a call.
//
// No exit is missed meanwhile. The entry's probe lists each new return address, and while the `ret` probes are gone, a
// thread waits until its address is probed. A caller that cannot be probed brings them back for good.
#pragma once

#include "record/trace/probe_set.h"

// Set `set`, which is borrowed, and zero the rest.
struct exit_moves {
    struct probe_set *set;
    bool awaits_report;            // A move goes on at its next report. The user clears this.
    TABLE(struct exit_move) moves; // by the number of the entry's probe
};

// Takes the return address of a report from an entry that lists its callers. A waiting thread may then be released.
void exit_moves_add_caller(struct exit_moves *moves, const struct probe_report *report);

// Counts a call from such an entry, whose exit would cost a step of so many nanoseconds. It may place probes.
void exit_moves_add_call(struct exit_moves *moves, const struct probe_report *report, uint64_t step_cost);

// Removes the probes that have served their time. Call it now and then, and before a process that has unmapped code
// goes on.
void exit_moves_review(struct exit_moves *moves);

void exit_moves_free(struct exit_moves *moves);
