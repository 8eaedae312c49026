// Chooses the slow calls among a timeline's, as --slower-than asks, or the ordinary ones to set against them.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "profile/call_windows.h"
#include "profile/profile.h"

// A zeroed one is empty.
struct chosen_calls {
    call_windows windows;
    uint64_t count;          // A call within another that is chosen does not count.
    uint64_t threshold;      // the least among the functions that have slow calls
    text_buffer description; // printable: "12 of 1,200 calls of handle, those slower than 3.10 ms"
    // If goroutines or fibers made the calls, their threads ran other code meanwhile. This pattern then matches the
    // functions. Otherwise it is empty.
    text_buffer functions;
};

// The profile must have a timeline and the counts of its calls. Fails if no call is chosen; the error does not name the
// input. Free the result in either case.
bool choose_calls(struct chosen_calls *chosen, const struct profile *profile, const struct call_choice *choice,
                  struct error *error);

void chosen_calls_free(struct chosen_calls *chosen);

// Where the entries of one input begin in a timeline that has not been sorted since.
struct timeline_position {
    size_t spans, schedule;
};

// Drops the calls that begin outside the windows, and cuts the threads' activities to them.
void timeline_keep_windows(struct profile *profile, struct timeline_position from, const call_windows *windows);
