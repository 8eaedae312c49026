#include "cli/manual.h"

#include "base/text.h"

// Escapes text for roff. Line breaks are kept, and no line can be taken for a request.
static void write_roff(FILE *stream, const char *text)
{
    fputs("\\&", stream);
    for (uint32_t code; *text;) {
        text += decode_utf8(text, &code);
        if (code == '\n' && *text)
            fputs("\n\\&", stream);
        else if (code == '-')
            fputs("\\-", stream);
        else if (code > 0x7f || strchr("\\'`^~", (int)code))
            fprintf(stream, "\\[u%04X]", code);
        else if (code != '\n')
            fputc((int)code, stream);
    }
    fputs("\n", stream);
}

PRINTF_LIKE(3, 4) static void write_part(FILE *stream, const char *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_string_list(format, arguments);
    va_end(arguments);
    fprintf(stream, "%s\n", request);
    write_roff(stream, text);
}

static void write_options(FILE *stream, const struct command *command)
{
    for (size_t i = 0; i < MAX_OPTION_GROUPS && command->groups[i]; i++) {
        fprintf(stream, "%s.SS \"%s\"\n", i ? "" : ".SH OPTIONS\n", command->groups[i]->title);
        for (const struct option_spec *option = command->groups[i]->options; option->name; option++) {
            const char letter[] = {'-', option->letter, ',', ' ', 0};
            write_part(stream, ".TP\n.B", "%s--%s%s%s", option->letter ? letter : "", option->name,
                       option_separator(option), option->argument ? option->argument : "");
            write_roff(stream, option->help);
        }
    }
}

static void write_command(FILE *stream, const struct command *command)
{
    write_part(stream, ".SH NAME", "perflame-%s - %s", command->name, command->summary);
    write_part(stream, ".SH SYNOPSIS", "perflame %s [OPTION…] %s", command->name, command->operands);
    // Indented lines make a table.
    write_part(stream, strstr(command->details, "\n ") ? ".SH DESCRIPTION\n.nf" : ".SH DESCRIPTION", "%s",
               command->details);
    write_part(stream, strstr(command->details, "\n ") ? ".fi\n.SH EXAMPLES\n.nf" : ".SH EXAMPLES\n.nf", "%s",
               command->examples);
    fputs(".fi\n", stream);
    write_options(stream, command);
    fputs(".SH \"SEE ALSO\"\n.BR perflame (1)\n", stream);
}

static void write_overview(FILE *stream)
{
    write_part(stream, ".SH NAME", "perflame - from a running program or a perf.data to a true flame graph");
    write_part(stream, ".SH SYNOPSIS", "perflame COMMAND [OPTION…] [INPUT…]");
    fputs(".SH COMMANDS\n", stream);
    for (size_t i = 0; all_commands[i]; i++) {
        fprintf(stream, ".TP\n.BR perflame\\-%s (1)\n", all_commands[i]->name);
        write_roff(stream, all_commands[i]->summary);
    }
    write_part(stream, ".SH EXAMPLES\n.nf", "%s", overview_examples);
    write_part(stream, ".fi\n.SH \"EXIT STATUS\"",
               "0 when done, warnings included; 1 on failure; 2 for wrong usage. run, record and stat pass on the "
               "command's own.");
}

void write_manual_page(FILE *stream, const struct command *command)
{
    fprintf(stream, ".TH perflame%s%s 1 \"\" \"perflame " PERFLAME_VERSION "\"\n.nh\n.ad l\n", command ? "\\-" : "",
            command ? command->name : "");
    if (command)
        write_command(stream, command);
    else
        write_overview(stream);
}
