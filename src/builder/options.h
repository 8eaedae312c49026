// What to take from an input: which samples, how to weigh them, and how much to find out about their frames.
#pragma once

#include "base/progress.h"
#include "profile/call_windows.h"
#include "profile/heap.h"
#include "symbols/search.h"

enum weighting { WEIGHT_PERIOD, WEIGHT_SAMPLES, WEIGHT_INSTRUCTIONS };

struct number_range {
    uint64_t first, last;
};

enum clock_choice { CLOCK_ON_CPU, CLOCK_OFF_CPU, CLOCK_WALL };

// What to put above the stack of a wait. See analysis/wakers.h.
enum wait_detail { WAITS_ALONE, WAITS_WITH_WAKERS, WAITS_WITH_LOCKS };

// Each range includes both of its ends.
typedef VECTOR(struct number_range) number_ranges;

// Which samples the user wants. An empty list keeps everything.
struct sample_selection {
    number_ranges pids, tids, cpus;
    string_vector names;
    bool by_time;
    uint64_t from, to; // in nanoseconds; see selection_times()
    struct call_choice calls;
    const call_windows *windows; // of those calls, which import_input() finds before a reader runs; else NULL
};

// Which truncated stacks to complete from other samples. See unwind/join.h.
enum joining {
    JOIN_STORED, // only those that the recording has joins for
    JOIN_INFERRED,
    JOIN_NONE,
};

struct load_options {
    const char *event; // NULL for the first, or "all"
    enum weighting weighting;
    enum clock_choice clock;
    enum wait_detail waits; // needs a clock that has the time off the CPU
    struct sample_selection selection;
    struct search_options search;
    const char *title; // replaces the recorded command; may be NULL
    bool inlined, lines;
    bool native;           // An interpreter's own frames stay beside the runtime frames that they serve.
    bool tiers;            // Script functions keep the names that a perf map or a jitdump gives them.
    bool addresses;        // Frames keep their addresses, so each instruction is a frame.
    bool extents;          // Also find the bounds of the function at each address.
    bool timeline;         // Fill in the timeline, with the samples of every event.
    bool schedule_only;    // Fill in only the timeline's schedule, and read no samples.
    const char *itrace;    // how to sample a hardware trace; NULL to follow it exactly
    uint64_t min_duration; // of the calls that the timeline keeps, in nanoseconds
    bool calls;            // Count and time the calls of a hardware trace.
    enum joining joining;
    enum heap_detail heap_detail;
    bool diagnose;       // Also find out what only the doctor shows.
    bool collect;        // Save the files that were used in INPUT.symbols.
    bool keeps_inputs;   // Inputs and their binaries stay open with the profile. These options must then outlive it.
    bool ignores_traces; // Only samples are read, and a hardware trace is not decoded.
    unsigned jobs;
    struct progress progress;
};

// Whether one of the ranges holds the number. An empty list holds every number.
bool ranges_hold(const number_ranges *ranges, uint64_t number);

// Whether the selection picks among threads, by pid, tid or name.
bool selects_threads(const struct sample_selection *selection);
bool selects_everything(const struct sample_selection *selection);
bool selection_has_thread(const struct sample_selection *selection, uint32_t pid, uint32_t tid, const char *name);

// Returns the times to keep. The user's times are on the recording's own clock, as `perf script` prints them, unless
// both lie before its start: then they count from there.
struct number_range selection_times(const struct sample_selection *selection, uint64_t first_time);

// Cuts the stretch of time that begins at `*start` to the range. Returns whether any of it is left.
bool cut_to_range(struct number_range range, uint64_t *start, uint64_t *length);

// Frees the lists. The strings in them stay the caller's.
void load_options_free(struct load_options *options);
