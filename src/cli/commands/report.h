// The options that the commands with a table share.
#pragma once

#include "cli/command.h"

bool take_tsv(struct settings *settings, char *value, struct error *error);
bool take_limit(struct settings *settings, char *value, struct error *error);

// "2.5", with or without its sign.
bool parse_percentage(const char *text, double *percentage, struct error *error);

// Sets the limit where none was given, and makes --lines and --by line agree.
void settle_table_options(struct settings *settings, size_t rows_for_people);
