// Answers the requests of the Firefox Profiler's source and assembly views, as API.md of the samply project specifies
// them. It gives out only the files and functions that the Processed format names for the profile.
#pragma once

#include "analysis/functions.h"
#include "base/cursor.h"
#include "builder/options.h"

#include <stdio.h>

// Set the first three members, which are borrowed, and call symbol_api_init(). The profile must have been prepared for
// the format, and have kept its inputs. Answers add texts, frames and notes to it.
struct symbol_api {
    struct profile *profile;
    const struct load_options *options;
    const string_vector *source_folders;
    index_vector frames; // those that are on some sample's stack
    struct function *functions;
};

void symbol_api_init(struct symbol_api *api);
void symbol_api_free(struct symbol_api *api);

// These write one JSON object. If they cannot answer, its member "error" says why.
void symbol_api_source(struct symbol_api *api, struct bytes request, FILE *stream);
void symbol_api_assembly(struct symbol_api *api, struct bytes request, FILE *stream);
