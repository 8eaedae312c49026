// The options of every command that reads a profile.
#pragma once

#include "cli/query_options.h"

extern const struct option_group sample_options, frame_options, name_options, general_options;

#define READ_OPTIONS &sample_options, &frame_options, &name_options, &query_options, &access_options, &general_options

bool take_output(struct settings *settings, char *value, struct error *error);
bool take_quiet(struct settings *settings, char *value, struct error *error);
bool take_lines(struct settings *settings, char *value, struct error *error);
bool take_json(struct settings *settings, char *value, struct error *error);

// Begins an option's function, which need not use all of its parameters.
#define TAKE(name)                                                                                                     \
    bool name(__attribute__((unused)) struct settings *settings, __attribute__((unused)) char *value,                  \
              __attribute__((unused)) struct error *error)

#define OUTPUT_OPTION                                                                                                  \
    {                                                                                                                  \
        "output", 'o', "FILE", "write there instead of to standard output", take_output                                \
    }
#define JSON_OPTION                                                                                                    \
    {                                                                                                                  \
        "json", 0, NULL, "JSON, for programs", take_json                                                               \
    }
#define QUIET_OPTION                                                                                                   \
    {                                                                                                                  \
        "quiet", 'q', NULL, "no progress or notices", take_quiet                                                       \
    }
#define INPUT_HELP "INPUT is perf.data by default, or - for standard input. Several inputs are merged."
