// What frames and threads are called in an output.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

// What the root frame is.
enum grouping { GROUP_COMM, GROUP_PROCESS, GROUP_THREAD, GROUP_NONE };

struct label_options {
    enum grouping grouping;
    bool lines;
};

// These append printable text.
void add_frame_label(text_buffer *text, const struct profile *profile, const struct frame *frame, bool lines);
void add_group_label(text_buffer *text, const struct profile *profile, const struct thread *thread,
                     enum grouping grouping);

// A weight with its unit: "1.25 s", "3,000 cycles".
void add_weight(text_buffer *text, const struct profile *profile, uint64_t weight);
