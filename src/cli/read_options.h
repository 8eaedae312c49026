// The options that the commands which read a profile have in common.
#pragma once

#include "cli/fleet_options.h"

extern const struct option_group sample_options, frame_options, name_options, general_options, viewer_options;

#define READ_OPTIONS &sample_options, &frame_options, &name_options, &query_options, &access_options, &general_options
#define INPUT_HELP "INPUT is perf.data by default, or - for standard input. Several inputs are merged."

// These take --lines, --limit and --source-dir, whose help differs from command to command.
TAKE(take_lines);
TAKE(take_limit);
TAKE(take_source_folder);

// clang-format off
#define SOURCE_OPTIONS \
    {"source", 0, NULL, "embed the source of sampled lines, and the hottest code", SET(viewer.embeds_source)}, \
    {"source-dir", 0, "DIR", "like --source, and look for the source files in DIR first", .take = take_source_folder}
// clang-format on

// Limits a table for people to this many rows unless --limit was given, and makes --lines and --by line agree.
void settle_table_options(struct settings *settings, size_t rows_for_people);

// Returns the exit status for a failure. With --fail-above, 1 means a regression and nothing else.
int trouble_status(const struct settings *settings);
