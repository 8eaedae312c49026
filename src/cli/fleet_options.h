// The options for ClickHouse: which stored profiles to read, how to store profiles, and how to reach the server.
#pragma once

#include "cli/command.h"

extern const struct option_group query_options, store_options, access_options;

// Takes --db, whose help differs from command to command.
TAKE(take_url);

// Fails if the query's options contradict each other or the operands.
bool check_query(const struct settings *settings, struct error *error);
