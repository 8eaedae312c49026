// The commands' tables as manual pages and shell completions.
#pragma once

#include "cli/command.h"

// `command` is NULL for the page that lists them all.
void write_manual_page(FILE *stream, struct command_list all, const struct command *command);

void write_bash_completion(FILE *stream, struct command_list all);
void write_zsh_completion(FILE *stream, struct command_list all);
