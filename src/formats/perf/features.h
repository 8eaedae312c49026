// The optional sections of a recording's header.
#pragma once

#include "formats/perf/header.h"

// Unknown and damaged features are passed over.
void read_feature(struct perf_header *header, uint64_t feature, struct cursor section);

// Reads the body of one build id record.
void read_build_id(struct perf_header *header, uint16_t misc, struct cursor body);

// The rest of the cursor, up to its first zero, copied into the header's arena.
const char *read_padded_string(struct perf_header *header, struct cursor field);
