// Describes the commands, and parses a command line for one of them. Each command is a file in cli/commands.
#pragma once

#include "cli/messages.h"
#include "cli/option.h"

enum { MAX_OPTION_GROUPS = 8 };

struct command {
    const char *name, *operands, *summary;
    const char *details, *examples;
    const struct option_group *groups[MAX_OPTION_GROUPS];
    bool takes_command; // parsing stops at the first operand, since the rest is another program's command line
    int (*run)(struct settings *settings); // returns the exit status
};

extern const struct command run_command, record_command, stat_command, dump_command, flame_command, view_command,
    fold_command, report_command, annotate_command, diff_command, compare_command, convert_command, calls_command,
    doctor_command, collect_command, compat_command, push_command, labels_command, expire_command, list_command,
    top_command, help_command;

// The process that `compare` starts and records. It is not for users, and is called by SUBPROCESS_NAME.
extern const struct command trial_runner_command;

// Visits the options of all the command's groups.
#define for_each_option(option, command)                                                                               \
    for (size_t group = 0; group < MAX_OPTION_GROUPS && (command)->groups[group]; group++)                             \
        for (const struct option_spec *option = (command)->groups[group]->options; option->name; option++)

// All commands, in the order of the overview. The list ends with NULL.
extern const struct command *const all_commands[];

// Returns NULL if no command has this name.
const struct command *find_command(const char *name);

// The overview lists all commands; the help describes one, on standard output.
extern const char overview_examples[];
void print_overview(FILE *stream);
void print_help(const struct command *command);

// Parses the arguments, which start with the command's name, and runs the command. Returns the exit status.
int execute_command(const struct command *command, int count, char **arguments);

// Prints an error that points to the command's help, or to the overview if `command` is NULL. Returns EXIT_USAGE.
int usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
