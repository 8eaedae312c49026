// Writes annotated functions for people, and as TSV or JSON.
#pragma once

#include "analysis/annotation.h"
#include "render/sources.h"
#include "render/text/report.h"

struct annotation_page {
    const struct profile *profile;
    const struct quality *quality;
    const struct sources *sources;
    const struct annotation *annotations;
    size_t count;
    bool has_only_source;
    bool shows_cold_code;
    const bool *folded_frames; // by frame: whether its inlined calls are folded in the text; may be NULL
};

void write_annotation_text(FILE *stream, const struct annotation_page *page);

// These have every instruction, or with `has_only_source` every line that has samples.
void write_annotation_tsv(FILE *stream, const struct annotation_page *page);
void write_annotation_json(FILE *stream, const struct annotation_page *page);

// Returns the base name of a function's module, or "".
static inline const char *module_name_of(const struct profile *profile, const struct annotated_function *function)
{
    return profile_text(profile, function->key.module == NONE ? 0 : profile->modules.items[function->key.module].name);
}
