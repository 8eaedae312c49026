// Lays a profile out in tracks, as the Firefox Profiler, speedscope and Chrome's trace viewer want it: thread by
// thread, along time, in an order that does not depend on the number of jobs.
//
// Times are nanoseconds from the start of the recording. Where samples have no times, each distinct stack is one row,
// and a track's rows lie end to end, sorted as in a flame graph.
#pragma once

#include "analysis/labels.h"

struct track_row {
    uint64_t time, duration; // the time that it stands for
    struct amount amount;
    uint32_t stack;
    uint16_t event;
};

enum marker_kind { MARKER_TRACEPOINT, MARKER_CALL, MARKER_OFF_CPU, MARKER_PROBED_CALL };

struct track_marker {
    uint64_t start, end;
    enum marker_kind kind;
    union {
        uint32_t stack;
        uint32_t mark; // of a tracepoint, in the timeline
        uint32_t span; // of a probed call, likewise
    };
};

#define STILL_ALIVE UINT64_MAX

struct track {
    const struct thread *thread; // of several, the heaviest
    const char *label;
    uint64_t birth, death; // 0 and STILL_ALIVE if they lie outside the recording
    struct amount amount;
    bool has_times;                      // its rows have their own
    VECTOR(struct track_row) rows;       // these add up to the profile's samples
    VECTOR(struct track_marker) markers; // those of one kind ascend by time
};

// Which threads share a track. The first few are those of enum grouping.
enum {
    TRACK_PER_TID = GROUP_NONE + 1, // whatever names it has had
    TRACK_PER_NAMED_THREAD,
};

struct tracks {
    VECTOR(struct track) list; // by pid, tid and time; none is empty
    struct string_table labels;
    bool has_times; // all of them do
    uint64_t end;
    uint64_t interval; // between samples; a millisecond where nothing tells
};

// `division` is an enum grouping or one of the two values above. The tracks point into the profile, and the caller
// frees them with tracks_free().
void tracks_build(struct tracks *tracks, const struct profile *profile, unsigned division);
void tracks_free(struct tracks *tracks);

// Returns the index of the track with the most weight.
size_t heaviest_track(const struct tracks *tracks);
