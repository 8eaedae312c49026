// The options that make ClickHouse the input.
#pragma once

#include "cli/command.h"

extern const struct option_group query_options, access_options;

bool take_url(struct settings *settings, char *value, struct error *error);

// Fails unless it is KEY=VALUE.
bool check_label(const char *text, struct error *error);

// Fails if the options contradict each other, or the operands.
bool check_query(const struct settings *settings, struct error *error);

#define URL_OPTION(help)                                                                                               \
    {                                                                                                                  \
        "db", 0, "URL", help, take_url                                                                                 \
    }
