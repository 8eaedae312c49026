// Formats the names of frames and thread groups, so that all outputs spell them alike.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

// Chooses which threads share a root frame.
enum grouping { GROUP_COMM, GROUP_PROCESS, GROUP_THREAD, GROUP_NONE };

struct label_options {
    enum grouping grouping;
    bool lines;
};

// These append printable text.
void add_frame_label(text_buffer *text, const struct profile *profile, const struct frame *frame, bool lines);
void add_group_label(text_buffer *text, const struct profile *profile, const struct thread *thread,
                     enum grouping grouping);

// Appends a weight with its unit: "1.25 s", "3,000 cycles".
void add_weight(text_buffer *text, const struct profile *profile, uint64_t weight);
