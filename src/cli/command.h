// Commands and their options, as tables from which both the parser and --help are made.
#pragma once

#include "cli/messages.h"
#include "cli/settings.h"

struct option_spec {
    const char *name;
    char letter;          // or 0
    const char *argument; // its placeholder, or NULL for a switch
    const char *help;
    // Fails with what is wrong with the value, which lasts as long as the settings.
    bool (*take)(struct settings *settings, char *value, struct error *error);
};

// The list ends with a NULL name.
struct option_group {
    const char *title;
    const struct option_spec *options;
};

enum { MAX_OPTION_GROUPS = 8 };

struct command {
    const char *name, *operands, *summary;
    const char *details, *examples;
    const struct option_group *groups[MAX_OPTION_GROUPS];
    bool takes_command; // whose options are its own
    int (*run)(struct settings *settings);
};

extern const struct command run_command, record_command, stat_command, flame_command, view_command, fold_command,
    report_command, diff_command, convert_command, calls_command, doctor_command, collect_command, compat_command,
    push_command, labels_command, expire_command, help_command;

// Visits the options of all its groups.
#define for_each_option(option, command)                                                                               \
    for (size_t group = 0; group < MAX_OPTION_GROUPS && (command)->groups[group]; group++)                             \
        for (const struct option_spec *option = (command)->groups[group]->options; option->name; option++)

struct command_list {
    const struct command *const *items;
    size_t count;
};

struct command_list all_commands(void);
const struct command *find_command(const char *name); // or NULL

extern const char overview_examples[];
void print_overview(FILE *stream);
void print_help(const struct command *command);

// `arguments` starts with the command's name. Returns the exit status.
int execute_command(const struct command *command, int count, char **arguments);

// Returns EXIT_USAGE.
int usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
