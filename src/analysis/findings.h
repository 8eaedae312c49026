// What is wrong with a profile, and what would mend it.
#pragma once

#include "analysis/quality.h"

enum finding_weight {
    FINDING_MINOR,  // for the doctor only
    FINDING_USUAL,  // worth a warning once it touches a tenth of the samples
    FINDING_SEVERE, // or a hundredth
};

// The texts are printable.
struct finding {
    const char *kind; // a stable word for scripts
    enum finding_weight weight;
    uint64_t samples; // that it would mend
    const char *cause, *advice;
    const char *command; // to paste into a shell; … stands for the user's own arguments
};

struct findings {
    VECTOR(struct finding) list; // most samples first
    struct arena arena;
};

void findings_build(struct findings *findings, const struct profile *profile, const struct quality *quality);
void findings_free(struct findings *findings);

// Appends one line about the worst of them and returns true, unless the profile is good.
bool add_quality_warning(text_buffer *text, const struct profile *profile, const struct quality *quality);
