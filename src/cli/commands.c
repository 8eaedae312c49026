// The list of all commands, and the overview that is printed from it.
#include "base/text.h"
#include "cli/command.h"

const char overview_examples[] = "  perflame run -- ./program                     record it and draw its flame graph\n"
                                 "  perflame flame perf.data                      draw what perf recorded\n"
                                 "  perflame report --by module\n"
                                 "  perflame doctor perf.data\n";

const struct command *const all_commands[] = {
    &run_command,
    &record_command,
    &stat_command,
    &top_command,
    &dump_command,
    &flame_command,
    &view_command,
    &fold_command,
    &report_command,
    &annotate_command,
    &diff_command,
    &compare_command,
    &convert_command,
    &calls_command,
    &doctor_command,
    &collect_command,
    &compat_command,
    &push_command,
    &labels_command,
    &expire_command,
    &list_command,
    &help_command,
    NULL,
};

const struct command *find_command(const char *name)
{
    for (size_t i = 0; all_commands[i]; i++)
        if (equal_strings(name, all_commands[i]->name))
            return all_commands[i];
    return NULL;
}

void print_overview(FILE *stream)
{
    fputs("Usage: perflame COMMAND [OPTION…] [INPUT…]\n\nFrom a running program or a perf.data to a true flame "
          "graph.\n\nCommands:\n",
          stream);
    for (size_t i = 0; all_commands[i]; i++)
        fprintf(stream, "  %-9s %s\n", all_commands[i]->name, all_commands[i]->summary);
    fprintf(stream,
            "\nExamples:\n%s\n`perflame COMMAND --help` lists a command's options, and `perflame --version` tells the "
            "version.\n",
            overview_examples);
}
