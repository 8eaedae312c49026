// Writes manual pages and shell completions from the tables of commands and options.
#pragma once

#include "cli/command.h"

// Writes a command's page in roff, or the overview page if `command` is NULL.
void write_manual_page(FILE *stream, const struct command *command);

void write_bash_completion(FILE *stream);
void write_zsh_completion(FILE *stream);
