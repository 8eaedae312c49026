// Writes the result of `perflame compare`: its verdict, the cost of a run, and the functions whose own cost changed.
#pragma once

#include "analysis/changes.h"
#include "analysis/trial.h"
#include "render/text/report.h"

struct trial_report {
    const char *names[SIDE_COUNT]; // of the commands; printable
    const char *folder;
    struct trial_result result;
    const struct changes *changes; // of costs in nanoseconds; NULL if the runs left no samples
    struct report_options table;
};

void write_trial_report(FILE *stream, const struct trial_report *report);

// Appends the verdict and its reason, starting in lower case and without a full stop.
void add_verdict(text_buffer *text, const struct trial_result *result);

// Appends a change in percent with its interval, such as "+5.1% (+3.9% to +6.4%)".
void add_relative_change(text_buffer *text, struct interval change);
