// `perflame help` describes the commands, as text, manual pages or shell completions.
#include "cli/manual.h"

static int run(struct settings *settings)
{
    const struct command *command = settings->operands.count ? find_command(settings->operands.items[0]) : NULL;
    if (settings->operands.count && !command)
        return usage_error(NULL, "'%s' is not a command", settings->operands.items[0]);
    enum help_form form = settings->help_form;
    if (form == HELP_MANUAL)
        write_manual_page(stdout, command);
    else if (form == HELP_BASH || form == HELP_ZSH)
        (form == HELP_BASH ? write_bash_completion : write_zsh_completion)(stdout);
    else if (form == HELP_NAMES)
        for (size_t i = 0; all_commands[i]; i++)
            puts(all_commands[i]->name);
    else if (command)
        print_help(command);
    else
        print_overview(stdout);
    return EXIT_DONE;
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"as", 0, "text|man|bash|zsh|names",
         "write help text, a manual page, a shell's completions or the commands' names", SET(help_form)},
        {0},
    },
};

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "describe a command; write manual pages and completions",
    .details = "Lists the commands, or one command's options.",
    .examples = "  perflame help flame\n"
                "  source <(perflame help --as bash)\n",
    .groups = {&own_options},
    .run = run,
};
