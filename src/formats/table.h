// The table of all profile formats. A row has a format's reader, its writer and what the format can hold.
// docs/architecture.md lists the steps that add a format.
#pragma once

#include "formats/ctf/trace.h"
#include "formats/reader.h"
#include "formats/write_options.h"

struct format {
    const char *name;
    const struct format_reader *reader; // NULL if this row is only written
    // A format that is written has one of these two. `write` leaves write errors in the stream.
    void (*write)(FILE *stream, const struct profile *profile, struct write_options options);
    bool (*write_folder)(struct ctf_trace *folder, const struct profile *profile, struct error *error);
    // Fails if the format cannot hold this profile. NULL means that it can hold any.
    bool (*can_hold)(const struct profile *profile, struct error *error);
    // What the writer needs beside stacks and weights. driver_prepare() asks the readers for it.
    bool needs_times, needs_lines, needs_addresses, needs_extents, needs_diagnosis, needs_inputs;
    enum heap_detail heap_detail;
    bool lacks_weights; // each sample counts once
    bool is_binary;
    bool can_collect;     // its reader can save the files that it used in a symbols folder
    bool has_own_command; // `flame` or `fold` writes it, so `convert --to` does not take its name
};

// Readers are asked in this order whether they recognise an input. The table ends with a NULL name.
extern const struct format format_table[];

// Returns the row that has this name and a writer, or NULL.
const struct format *format_find_writer(const char *name);
