#include "formats/foreign.h"

#include "base/lines.h"

enum { PROBED_LINES = 40, PROBED_SIZE = 1 << 16 };

#define LEGACY_PPROF                                                                                                   \
    {                                                                                                                  \
        "a profile in one of pprof's legacy formats", "Convert it with `go tool pprof -proto`"                         \
    }

// A format is known by how one of its first lines starts.
static const struct {
    const char *start;
    struct foreign_format format;
} signatures[] = {
    {"# callgrind format", {"a callgrind profile", NULL}},
    {"time_unit: ", {"a massif profile", NULL}},
    {"Flat profile:", {"the output of gprof", NULL}},
    {"# Overhead ", {"the output of `perf report`", "Name its perf.data instead"}},
    {"# Children ", {"the output of `perf report`", "Name its perf.data instead"}},
    {"Performance counter stats for ", {"the output of `perf stat`", "Use `perflame record`"}},
    {"# tracer: ", {"an ftrace log", NULL}},
    {"Full thread dump ", {"a Java thread dump", "Use `perflame record -p PID`"}},
    {"Analysis of sampling ", {"the output of macOS's `sample`", NULL}},
    {"v8-version,", {"the log of `node --prof`", "Run node with --cpu-prof instead"}},
    {"heap profile: ", LEGACY_PPROF},
    {"heap_v2/", {"a heap profile of jemalloc", "Convert it with `jeprof --collapsed`"}},
    {"--- contention", LEGACY_PPROF},
    {"--- heapz ", LEGACY_PPROF},
    {"--- threadz ", LEGACY_PPROF},
    {"--- profilez ", LEGACY_PPROF},
    {"--- mutex:", LEGACY_PPROF},
    {"goroutine profile: ", LEGACY_PPROF},
    {"threadcreate profile: ", LEGACY_PPROF},
    {"thread creation profile: ", LEGACY_PPROF},
    {"<?xml ", {"an SVG or XML file", "Name the profile from which it was made"}},
    {"<!DOCTYPE ", {"a page or a picture", "Name the profile from which it was made"}},
};

// A thread or a function can be named "events: x", so a line that names a position must follow.
static bool is_callgrind_header(struct cursor line, struct cursor rest)
{
    if (!line_starts_with(line, "events: "))
        return false;
    while (next_line(&rest, &line))
        if (line_starts_with(line, "fn=") || line_starts_with(line, "fl="))
            return true;
    return false;
}

const struct foreign_format *foreign_format_of(struct bytes content)
{
    static const struct foreign_format flight = {"a Java Flight Recorder file",
                                                 "Convert it with `jfrconv -o collapsed`"},
                                       callgrind = {"a callgrind, cachegrind or Xdebug profile", NULL},
                                       legacy = LEGACY_PPROF;
    static const uint64_t legacy_header[] = {0, 3, 0};
    if (content.size > strlen("FLR") && memcmp(content.data, "FLR", sizeof "FLR") == 0)
        return &flight;
    if (content.size >= sizeof legacy_header && memcmp(content.data, legacy_header, sizeof legacy_header) == 0)
        return &legacy;
    struct cursor rest = lines_of(bytes_slice(content, 0, MIN(content.size, PROBED_SIZE))), line;
    for (size_t count = 0; count < PROBED_LINES && next_line(&rest, &line); count++) {
        if (is_callgrind_header(line, rest))
            return &callgrind;
        for (size_t i = 0; i < COUNT_OF(signatures); i++)
            if (line_starts_with(line, signatures[i].start) && !memchr(line.next, ';', cursor_left(&line)))
                return &signatures[i].format;
    }
    return NULL;
}
