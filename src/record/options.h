// The recorder's options, which say what to record and how, and its result.
#pragma once

#include "record/logger.h"
#include "record/target.h"

#include <limits.h>

enum call_graph {
    GRAPH_AUTO, // copy the stack, unwind it at once, and store the callchain
    GRAPH_FRAME_POINTERS,
    GRAPH_DWARF,
    GRAPH_LBR,
    GRAPH_NONE,
};

enum { DEFAULT_FREQUENCY = 999, DEFAULT_HEAP_GAP = 512 << 10, LARGEST_STACK_COPY = 65528, PERFS_STACK_COPY = 8192 };

// The probes of --trace may take this percentage of a thread's CPU time, which slows it threefold.
enum { DEFAULT_TRACE_BUDGET = 66 };

struct record_options {
    struct target_options target;
    const char *output;
    uint64_t start_time; // of this program, by CLOCK_REALTIME; a recording that was written since is not replaced
    string_vector command_line; // ours, for the header
    string_vector events;       // lists, as -e takes them
    uint64_t frequency, period; // 0 for the default
    enum call_graph call_graph;
    uint32_t graph_size;   // bytes to copy, or for frame pointers frames to keep; 0 for the default
    string_vector traced;  // lists of functions, as --trace takes them
    uint64_t trace_budget; // 0 for the default
    uint64_t heap;         // the mean bytes between samples of allocations; 0 for none
    bool compress, off_cpu, sched;
    bool leaves_jit_alone, leaves_runtimes_alone;
    bool slows_evenly;  // No birth clock is used, since its random rate slows one task more than the next.
    bool dumps_threads; // Each thread of the pids gets one sample, and no symbols folder is made.
    struct logger logger;

    uint64_t every; // nanoseconds after which to go on in a new file, each OUTPUT.TIME; 0 for just OUTPUT
    // This callback may be NULL. It gets each file once that is complete, one at a time, on any thread. A period lasts
    // until the call for the one before it has returned.
    void (*on_period)(void *context, const char *path, uint64_t samples);
    void *context;
};

// Whether Python, Java and JavaScript frames are read, which is part of unwinding while recording.
static inline bool reads_runtimes(const struct record_options *options)
{
    return options->call_graph == GRAPH_AUTO && !options->leaves_runtimes_alone;
}

struct record_result {
    int exit_status; // the command's, or 0. After a failure: 126 or 127 if it could not be run, or 0
    uint64_t samples, lost_samples, size;
    uint64_t heap_samples;   // which are among those
    uint64_t unsampled_time; // CPU time that the samples missed, in nanoseconds
    bool cut_short;          // a write failed
    bool is_trace;           // of Intel PT, which has no samples
    bool lacks_symbols;      // the symbols folder could not be completed
    uint64_t calls;          // of traced functions
    bool lacks_functions;    // some of them could not be probed
    struct error unmatched;  // its message is empty unless a name of --trace has matched nothing
    char path[PATH_MAX];     // where the last file is; empty for Intel PT
};
