// The one table of the formats that a profile can be written in for other tools, as one stream.
#pragma once

#include "base/error.h"
#include "formats/write_options.h"

struct output_format {
    const char *name;
    void (*write)(FILE *stream, const struct profile *profile, struct export_options options);
    // What it holds beside stacks and weights, and so what to ask the readers for.
    bool has_times, has_lines, has_addresses;
    bool lacks_weights, is_binary;
    // To be asked before writing. NULL if it can hold any profile.
    bool (*can_hold)(const struct profile *profile, struct error *error);
};

// The table ends with a NULL name.
extern const struct output_format output_formats[];

// NULL if there is none.
const struct output_format *find_output_format(const char *name);
