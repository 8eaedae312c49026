// The kinds of line that `perf script` prints, in any version and with any choice of fields. Lines come trimmed, and
// the cursors in the results point into them.
#pragma once

#include "base/lines.h"

enum script_field {
    FIELD_THREAD = 1 << 0, // one number, which is the thread's unless -F says otherwise
    FIELD_PROCESS = 1 << 1,
    FIELD_CPU = 1 << 2,
    FIELD_TIME = 1 << 3,
    FIELD_PERIOD = 1 << 4,
    FIELD_EVENT = 1 << 5,
    FIELD_NAME = 1 << 6,
};

// COMM PID/TID [CPU] TIME: PERIOD EVENT: DETAILS ADDRESS SYMBOL (MODULE)
struct script_header {
    unsigned fields;
    struct cursor name, event, details;
    struct cursor frame; // of a sample without a callchain; else empty
    uint32_t pid, tid, cpu;
    uint64_t time, period;
};

// Any line reads as a header, if only as a thread's name. True if this one could be nothing else.
// `indent` is the number of blanks that were trimmed off its start.
bool parse_script_header(struct cursor line, size_t indent, struct script_header *header);

// ADDRESS SYMBOL+OFFSET (MODULE)
struct script_frame {
    uint64_t address;
    struct cursor symbol, module; // either may be empty
    bool inlined;
};

bool parse_script_frame(struct cursor line, struct script_frame *frame);

// What -F srcline puts under a frame.
struct script_source {
    struct cursor file; // empty if perf did not know
    uint32_t line;
    bool inlined;
};

bool parse_script_source(struct cursor line, struct script_source *source);

// Registers, branches, instructions or source code, which follow a callchain on a line of their own.
bool is_script_trailer(struct cursor line);
