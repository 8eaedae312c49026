// Diagnoses a profile: each finding is a cause of missing names, incomplete stacks or lost samples, with its remedy.
#pragma once

#include "analysis/quality.h"

enum finding_severity {
    FINDING_MINOR,  // only `perflame doctor` reports it
    FINDING_USUAL,  // worth a warning once it touches a tenth of the samples
    FINDING_SEVERE, // worth a warning once it touches a hundredth
};

// The texts are printable.
struct finding {
    const char *kind; // a stable word for scripts
    enum finding_severity severity;
    uint64_t samples; // that it would mend
    const char *cause, *advice;
    const char *command; // to paste into a shell; … stands for the user's own arguments
};

struct findings {
    VECTOR(struct finding) list; // most samples first
    struct arena arena;
};

// Lists all findings. The caller frees them with findings_free().
void findings_build(struct findings *findings, const struct profile *profile, const struct quality *quality);
void findings_free(struct findings *findings);

// Appends one line about the worst findings and returns true. For a good profile it appends nothing and returns false.
bool add_quality_warning(text_buffer *text, const struct profile *profile, const struct quality *quality);
