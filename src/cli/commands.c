// The list of all commands.
#include "base/text.h"
#include "cli/command.h"

const char overview_examples[] = "  perflame run -- ./program                     record it and draw its flame graph\n"
                                 "  perflame flame perf.data                      draw what perf recorded\n"
                                 "  perflame report --by module\n"
                                 "  perflame doctor perf.data\n";

struct command_list all_commands(void)
{
    static const struct command *const commands[] = {
        &run_command,    &record_command, &stat_command,    &flame_command,  &view_command,   &fold_command,
        &report_command, &diff_command,   &convert_command, &calls_command,  &doctor_command, &collect_command,
        &compat_command, &push_command,   &labels_command,  &expire_command, &help_command,
    };
    return (struct command_list){commands, COUNT_OF(commands)};
}

const struct command *find_command(const char *name)
{
    struct command_list all = all_commands();
    for (size_t i = 0; i < all.count; i++)
        if (equal_strings(name, all.items[i]->name))
            return all.items[i];
    return NULL;
}

void print_overview(FILE *stream)
{
    fputs("Usage: perflame COMMAND [OPTION…] [INPUT…]\n\nFrom a running program or a perf.data to a true flame "
          "graph.\n\nCommands:\n",
          stream);
    struct command_list all = all_commands();
    for (size_t i = 0; i < all.count; i++)
        fprintf(stream, "  %-9s %s\n", all.items[i]->name, all.items[i]->summary);
    fprintf(stream, "\nExamples:\n%s\n`perflame COMMAND --help` lists a command's options.\n", overview_examples);
}
