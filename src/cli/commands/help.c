#include "base/text.h"
#include "cli/manual.h"
#include "cli/read_options.h"
#include "cli/values.h"

#define FORMS "text|man|bash|zsh|names"

static enum { AS_TEXT, AS_MANUAL, AS_BASH, AS_ZSH, AS_NAMES } form;

static TAKE(take_form)
{
    return parse_choice(value, FORMS, &form, error);
}

static int run(struct settings *settings)
{
    struct command_list all = all_commands();
    const struct command *command = settings->operands.count ? find_command(settings->operands.items[0]) : NULL;
    if (settings->operands.count && !command)
        return usage_error(NULL, "'%s' is not a command", settings->operands.items[0]);
    if (form == AS_MANUAL)
        write_manual_page(stdout, all, command);
    else if (form == AS_BASH || form == AS_ZSH)
        (form == AS_BASH ? write_bash_completion : write_zsh_completion)(stdout, all);
    else if (form == AS_NAMES)
        for (size_t i = 0; i < all.count; i++)
            puts(all.items[i]->name);
    else if (command)
        print_help(command);
    else
        print_overview(stdout);
    return EXIT_DONE;
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"as", 0, FORMS, "for a terminal, a manual page, a shell's completions, or just the commands", take_form},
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
