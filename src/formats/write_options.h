// The options that every writer receives. A writer ignores those that its format has no use for.
#pragma once

#include "analysis/labels.h"
#include "analysis/quality.h"

#include <stdio.h>

struct write_options {
    struct label_options labels;
    uint64_t min_duration; // slices made of samples are left out if they are shorter, in nanoseconds
    unsigned jobs;
    // The rest is for SVG and HTML. Only `quality` is required.
    const struct quality *quality;
    const char *title;              // the heading; the default is the recorded command
    const struct sources *sources;  // the source text to embed
    const char *group_key;          // the stored label whose values stand for the threads' names
    bool names_event;               // The user chose the event that is shown.
    const struct viewer_code *code; // the instructions to embed
};
