// CPU time that the kernel charged to a process and that no sample of the first event stands for. perflame's recorder
// stores it in a feature section, which perf passes over. docs/recording.md has the layout.
#pragma once

#include "base/byte_buffer.h"

enum { FEATURE_UNSAMPLED = 201, UNSAMPLED_VERSION = 1 };

struct unsampled_time {
    uint64_t start, end; // between which it was used
    uint64_t amount;     // in nanoseconds
    uint32_t pid;
};

typedef VECTOR(struct unsampled_time) unsampled_vector;

void unsampled_write(byte_buffer *feature, const unsampled_vector *entries);

// Appends the section's whole entries. A section of a later version adds none.
void unsampled_read(unsampled_vector *entries, struct cursor section);
