// Writes the completions for bash and zsh. See manual.h.
#include "cli/manual.h"

#include <ctype.h>

// Writes the words of a placeholder such as "comm|process|label:KEY" that can be typed as they are.
static void write_choices(FILE *stream, const char *placeholder)
{
    for (const char *word = placeholder, *space = ""; *word;) {
        size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz-");
        length = word[length] == ':' ? 0 : length;
        if (length)
            fprintf(stream, "%s%.*s", space, (int)length, word);
        space = length ? " " : space;
        word += strcspn(word, "|");
        word += *word == '|';
    }
}

static bool has_choices(const struct option_spec *option)
{
    return option->argument && (strchr(option->argument, '|') || islower(*option->argument));
}

static void write_bash_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "    %s)\n        options='--help", command->name);
    for_each_option (option, command)
        fprintf(stream, " --%s", option->name);
    fputs("'\n        case $3 in\n", stream);
    for_each_option (option, command) {
        if (!has_choices(option))
            continue;
        fprintf(stream, "        --%s) words='", option->name);
        write_choices(stream, option->argument);
        fputs("' ;;\n", stream);
    }
    fputs("        esac\n        ;;\n", stream);
}

void write_bash_completion(FILE *stream)
{
    fputs("_perflame() {\n    local options words\n    case ${COMP_WORDS[1]} in\n", stream);
    for (size_t i = 0; all_commands[i]; i++)
        write_bash_command(stream, all_commands[i]);
    fputs("    esac\n    [[ $2 != -* ]] || words=$options\n    ((COMP_CWORD > 1)) || words='", stream);
    for (size_t i = 0; all_commands[i]; i++)
        fprintf(stream, "%s ", all_commands[i]->name);
    fputs("--version'\n"
          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
          "}\n"
          "complete -o default -F _perflame perflame\n",
          stream);
}

// Escapes text for one field of an _arguments specification, inside single quotes.
static void write_zsh_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stream);
        else
            fprintf(stream, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void write_zsh_option(FILE *stream, const struct option_spec *option)
{
    if (option->letter)
        fprintf(stream, " \\\n        '*'{-%c%s,--%s%s}'[", option->letter, option->argument ? "+" : "", option->name,
                option->argument ? "=" : "");
    else
        fprintf(stream, " \\\n        '*--%s%s[", option->name,
                has_optional_value(option) ? "=-"
                : option->argument         ? "="
                                           : "");
    write_zsh_text(stream, option->help);
    fputs("]", stream);
    if (has_choices(option)) {
        fputs(":value:(", stream);
        write_choices(stream, option->argument);
        fputs(")", stream);
    } else if (has_optional_value(option)) {
        fputs("::value: ", stream);
    } else if (option->argument) {
        fputs(":", stream);
        write_zsh_text(stream, option->argument);
        fputs(":_files", stream);
    }
    fputs("'", stream);
}

void write_zsh_completion(FILE *stream)
{
    fputs("#compdef perflame\nif ((CURRENT == 2)); then\n    local commands=(\n", stream);
    for (size_t i = 0; all_commands[i]; i++) {
        fprintf(stream, "        '%s:", all_commands[i]->name);
        write_zsh_text(stream, all_commands[i]->summary);
        fputs("'\n", stream);
    }
    fputs("    )\n    _describe command commands\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n",
          stream);
    for (size_t i = 0; all_commands[i]; i++) {
        fprintf(stream, "%s)\n    _arguments -S", all_commands[i]->name);
        for_each_option (option, all_commands[i])
            write_zsh_option(stream, option);
        fprintf(stream, " \\\n        '%s'\n    ;;\n",
                all_commands[i]->takes_command ? "*::command:_normal" : "*:input:_files");
    }
    fputs("esac\n", stream);
}
