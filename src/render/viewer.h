// Writes the viewer: one HTML file that holds a profile and the program from web/viewer that shows it.
#pragma once

#include "analysis/annotation.h"
#include "analysis/labels.h"
#include "render/sources.h"

#include <stdio.h>

// The functions whose instructions a page holds.
struct viewer_code {
    annotated_functions functions; // The annotations point into these.
    VECTOR(struct annotation) annotations;
    struct sources sources;
};

struct viewer_options {
    struct label_options labels;   // as the page opens
    const char *title;             // NULL for the recorded command
    const struct sources *sources; // or NULL
    unsigned jobs;
    const char *group_key;          // of the stored label whose values stand for the threads' names, or NULL
    bool names_event;               // The user chose the event that is shown, so the page opens with it in any case.
    const struct viewer_code *code; // or NULL
};

// The profile should have been read with its timeline and its lines. Write errors are left in the stream.
void write_viewer(FILE *stream, const struct profile *profile, struct viewer_options options);

// Returns a sentence about the part of the timeline that is too large for a browser and is left out, as a string to
// free(); or NULL.
char *viewer_omission(const struct profile *profile);
