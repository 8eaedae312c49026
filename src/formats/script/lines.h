// Parses the kinds of line that `perf script` prints, in any version and with any choice of fields. Lines come trimmed,
// and the cursors in the results point into them.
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
    size_t thread_width; // of its thread's id with the blanks before it
    bool is_thread_sure; // No name can end as that id is written.
    bool is_event_sure;  // Its event cannot be a word of a name.
};

// Parses a line as a sample's header. Any line reads as one, if only as a thread's name, so this returns true only if
// the line could be nothing else. `indent` is the number of blanks that were trimmed off its start. `absent` holds the
// fields that the text is known to lack.
bool parse_script_header(struct cursor line, size_t indent, unsigned absent, struct script_header *header);

// ADDRESS SYMBOL+OFFSET (MODULE)
struct script_frame {
    uint64_t address;
    struct cursor symbol, module; // either may be empty
    bool inlined;
};

// Returns false if the line does not start with an address.
bool parse_script_frame(struct cursor line, struct script_frame *frame);

// What -F srcline puts under a frame.
struct script_source {
    struct cursor file; // empty if perf did not know
    uint32_t line;
    bool inlined;
};

// Returns false if the line has no source position.
bool parse_script_source(struct cursor line, struct script_source *source);

// Whether the line holds only such fields as perf prints after a callchain: addresses, numbers, page sizes and a
// cgroup.
bool is_script_field_line(struct cursor line);

// perf pads a thread's id to this width, with the blank before it.
enum { THREAD_WIDTH = 6 };

// Whether the line holds registers, branches, instructions or source code, which may follow a callchain.
bool is_script_trailer(struct cursor line);
