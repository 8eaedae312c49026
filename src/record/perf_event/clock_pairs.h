// Irregular sampling. A clock with a fixed period meets a loop of a related period at the same few places for ever.
// The kernel cannot change the period of an inherited event, but it can switch one off and on. So a clock is really
// two, which take turns at random moments. A clock resumes where it was stopped, which gives each turn a random phase.
#pragma once

#include "record/perf_event/duty_cycle.h"
#include "record/perf_event/event_set.h"

// The two clocks that one owner has on one CPU.
struct clock_pair {
    struct pair_key {
        uint32_t owner, cpu;
    } key;
    const struct open_event *clocks[2];
    bool is_second_on, is_queued;
    uint64_t overlap_start, overlap_end; // when both clocks ran at the last change
};

// A zeroed one is empty.
struct clock_pairs {
    TABLE(struct clock_pair) pairs;
    index_vector queue;   // the pairs that have taken a sample in their present turn
    index_vector changed; // the pairs whose turn ended last
    bool saw_birth;       // since they were last set
    size_t next_idle;
    struct duty_cycle switching;
};

// The mean length of a turn, in sampling periods. A change costs the program about as much as two samples. Within a
// turn of this length, either clock drifts once through a loop that beats with the mean rate.
enum { PERIODS_PER_TURN = 20 };

// The pairs borrow the set's events.
void clock_pairs_init(struct clock_pairs *pairs, const struct event_set *set);

// Notes a clock's sample. Returns false if it is to be dropped, because the other clock had already taken over.
bool clock_pairs_take_sample(struct clock_pairs *pairs, const struct open_event *clock, uint64_t time);

void clock_pairs_note_birth(struct clock_pairs *pairs);

// Ends the turn of the clocks that are in use. Call this at random moments.
void clock_pairs_take_turns(struct clock_pairs *pairs);

void clock_pairs_free(struct clock_pairs *pairs);
