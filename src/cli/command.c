#include "cli/command.h"

#include "base/arena.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "render/text/printer.h"

#include <getopt.h>

enum { FIRST_LONG_OPTION = 256, HELP_COLUMN = 28 };

int usage_error(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = format_string_list(format, arguments);
    va_end(arguments);
    print_error("%s. See `perflame %s%s--help`", message, command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

static void print_option(const struct option_spec *option)
{
    int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    width += printf("--%s%s%s", option->name, option_separator(option), option->argument ? option->argument : "");
    width -= option->argument ? (int)(strlen(option->argument) - count_columns(option->argument)) : 0;
    if (width > HELP_COLUMN - 2)
        width = printf("\n") - 1;
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void print_help(const struct command *command)
{
    printf("Usage: perflame %s [OPTION…] %s\n\n%s\n\nExamples:\n%s", command->name, command->operands, command->details,
           command->examples);
    for (size_t i = 0; i < MAX_OPTION_GROUPS && command->groups[i]; i++) {
        printf("\n%s:\n", command->groups[i]->title);
        for (const struct option_spec *option = command->groups[i]->options; option->name; option++)
            print_option(option);
    }
}

struct parser {
    VECTOR(const struct option_spec *) specs;
    VECTOR(struct option) long_options;
    text_buffer letters;
    struct arena values; // copies, which options may split in place while the command line stays whole
};

static void build_parser(struct parser *parser, const struct command *command)
{
    // + stops at the first operand and - takes them in order; : tells a missing value apart.
    text_add(&parser->letters, command->takes_command ? "+:h" : "-:h");
    for_each_option (spec, command) {
        int code = FIRST_LONG_OPTION + (int)parser->specs.count;
        vector_push(&parser->specs, spec);
        vector_push(&parser->long_options, (struct option){spec->name,
                                                           has_optional_value(spec) ? optional_argument
                                                           : spec->argument         ? required_argument
                                                                                    : no_argument,
                                                           NULL, code});
        if (spec->letter)
            text_format(&parser->letters, "%c%s", spec->letter, spec->argument ? ":" : "");
    }
    vector_push(&parser->long_options, (struct option){"help", no_argument, NULL, 'h'});
    vector_push(&parser->long_options, (struct option){0});
}

static const struct option_spec *spec_of(const struct parser *parser, int code)
{
    for (size_t i = 0; i < parser->specs.count; i++)
        if (code == FIRST_LONG_OPTION + (int)i || code == parser->specs.items[i]->letter)
            return parser->specs.items[i];
    return NULL;
}

// getopt takes any unambiguous start of a name, which a later option could make ambiguous.
static bool is_abbreviated(const struct option_spec *spec, char **arguments)
{
    const char *word = arguments[optind - 1 - (optarg == arguments[optind - 1])];
    return strcspn(word, "=") != strlen("--") + strlen(spec->name);
}

// Returns the exit status, or -1 to go on.
static int parse(struct parser *parser, const struct command *command, int count, char **arguments,
                 struct settings *settings)
{
    opterr = 0;
    for (int code;
         (code = getopt_long(count, arguments, parser->letters.items, parser->long_options.items, NULL)) != -1;) {
        const struct option_spec *spec = spec_of(parser, code);
        struct error error;
        if (code == 'h') {
            print_help(command);
            return EXIT_DONE;
        }
        if (code == 1)
            vector_push(&settings->operands, optarg);
        else if (code == ':')
            return usage_error(command, "%s needs a value", arguments[optind - 1]);
        else if (!spec && optopt > 0 && optopt < FIRST_LONG_OPTION)
            return usage_error(command, "unknown option -%c", optopt);
        else if (!spec)
            return usage_error(command, "unknown option %s", arguments[optind - 1]);
        else if (code >= FIRST_LONG_OPTION && is_abbreviated(spec, arguments))
            return usage_error(command, "write --%s in full", spec->name);
        else if (!spec->take(settings, spec, optarg ? arena_copy_string(&parser->values, optarg) : NULL, &error))
            return usage_error(command, "--%s: %s", spec->name, error.message);
    }
    for (int i = optind; i < count; i++)
        vector_push(&settings->operands, arguments[i]);
    return -1;
}

int execute_command(const struct command *command, int count, char **arguments)
{
    struct settings settings = {.arguments = arguments, .load = {.inlined = true, .jobs = default_jobs()}};
    struct parser parser = {0};
    build_parser(&parser, command);
    int status = parse(&parser, command, count, arguments, &settings);
    set_quiet(settings.quiet);
    struct error error;
    if (status < 0)
        status = filter_check(&settings.filter, &error) ? command->run(&settings)
                                                        : usage_error(command, "%s", error.message);
    if (status == EXIT_DONE && !output_flush(stdout) && !fail_to_write(&error, "standard output"))
        status = print_error("%s", error.message);
    arena_free(&parser.values);
    vector_free(&parser.specs);
    vector_free(&parser.long_options);
    vector_free(&parser.letters);
    vector_free(&settings.operands);
    vector_free(&settings.query.where);
    vector_free(&settings.store.labels);
    vector_free(&settings.viewer.source_folders);
    vector_free(&settings.diff.labels[BEFORE]);
    vector_free(&settings.diff.labels[AFTER]);
    vector_free(&settings.compare.preparations);
    filter_free(&settings.filter);
    vector_free(&settings.record.events);
    vector_free(&settings.record.traced);
    vector_free(&settings.record.command_line);
    vector_free(&settings.record.target.pids);
    vector_free(&settings.record.target.tids);
    load_options_free(&settings.load);
    return status;
}
