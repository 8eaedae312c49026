// Reads the source text around the lines of a profile's frames. The rest of each file is left out.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct source_line {
    uint32_t number;
    const char *text; // without tabs, and cut if it is long
};

struct source_file {
    const char *path; // as the profile has it
    bool changed;     // after the recording, so that its lines may have moved
    size_t first_line, line_count;
};

struct sources {
    VECTOR(struct source_file) list; // by path
    VECTOR(struct source_line) lines;
    size_t missing_count;      // of files that are absent, too large or not text
    const char *worst_missing; // the one that the most samples end in
    struct arena arena;
};

// Looks for each file in `folders`, by ever shorter suffixes of its path; then under `root`, which may be NULL; then at
// its own path. The result borrows the profile's paths, and the caller frees it with sources_free().
void sources_read(struct sources *sources, const struct profile *profile, const string_vector *folders,
                  const char *root);

struct source_place {
    const char *path; // a text of the profile
    uint32_t line;
    uint64_t weight;
};

typedef VECTOR(struct source_place) source_places;

// Like sources_read(), for the text around these places, which it reorders.
void sources_read_at(struct sources *sources, const struct profile *profile, source_places *places,
                     const string_vector *folders, const char *root);

// Returns NULL for a file that was not read.
const struct source_file *sources_file(const struct sources *sources, const char *path);

// Looks for one file in the same way, and appends all of its text. Returns false if there is none.
bool source_read_whole(text_buffer *text, bool *is_changed, const struct profile *profile, const char *path,
                       const string_vector *folders, const char *root);

// Returns NULL for a line that was not read.
const char *sources_line(const struct sources *sources, const char *path, uint32_t number);

void sources_free(struct sources *sources);
