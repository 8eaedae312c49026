// The source text around the lines that a profile's frames are at. No more of a file is taken than that.
#pragma once

#include "profile/profile.h"

struct source_line {
    uint32_t number;
    const char *text; // without tabs, and cut if it is long
};

struct source {
    const char *path; // as the profile has it
    bool changed;     // after the recording, so that its lines may have moved
    size_t first_line, line_count;
};

struct sources {
    VECTOR(struct source) list; // by path
    VECTOR(struct source_line) lines;
    size_t missing_count;      // of files that are absent, too large or not text
    const char *worst_missing; // the one that the most samples end in
    struct arena arena;
};

// A file is looked for in each of `folders`, by ever shorter ends of its path; then under `root`, which may be NULL;
// and then by its own path.
void sources_read(struct sources *sources, const struct profile *profile, const string_vector *folders,
                  const char *root);

void sources_free(struct sources *sources);
