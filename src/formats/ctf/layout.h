// What the writer and the reader agree on, beyond the events and fields of perf's own conversion. All of it is stored,
// and docs/trace-compass.md describes it.
#pragma once

#include "base/byte_buffer.h"
#include "formats/perf/format.h"

// Only our traces have this key in their environment.
#define CTF_VERSION_KEY "perflame_format"
enum { CTF_VERSION = 1 };

// Whether perflame wrote the trace that has this metadata.
bool ctf_is_own_metadata(struct bytes metadata);

// Each packet starts with this.
#define CTF_MAGIC UINT32_C(0xc1fc1fc1)

// The key of an event class's attribute, and of a tracepoint's print format. The attribute is given as type, config,
// period, sample_type, flags, sample_max_stack, clockid and sample_stack_user in hexadecimal, and then its name.
#define CTF_EVENT_KEY "perflame_event_%u"
#define CTF_PRINT_KEY "perflame_print_%u"

// In the trace's folder. Readers of CTF take every file there for a stream, but pass over folders.
#define CTF_SYMBOLS "symbols"

// The event that names one of a callchain's runtime frames. Readers that do not know it pass over it.
#define CTF_RUNTIME_FRAME "perflame_runtime_frame"

// Stands for an empty text of that event, in whose place babeltrace2 2.0 would give an earlier event's.
#define CTF_NO_TEXT "?"

// A sample's perf_stack_end is 0, an enum cut_reason, or this.
enum { CTF_STACK_JOINED = 4 };

// The entry of FEATURE_JOINS that the cut mark of a joined stack refers to. The joined frames are in the callchain.
enum { CTF_EMPTY_JOIN = 0 };

// Program counters and return addresses, leaf first.
struct ctf_stack {
    number_vector addresses;
    uint32_t kernel_depth;
    uint8_t end;
};

// Replaces the contents of `chain` with the stack as a perf.data's callchain has it, with markers.
void ctf_stack_to_callchain(const struct ctf_stack *stack, number_vector *chain);
