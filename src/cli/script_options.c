#include "cli/script_options.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

static const struct script_option *find_option(const struct script_option *options, const char *name, size_t length,
                                               struct error *error)
{
    const struct script_option *found = NULL, *other = NULL;
    for (const struct script_option *option = options; option->name; option++) {
        if (strncasecmp(option->name, name, length) != 0)
            continue;
        if (!option->name[length])
            return option;
        other = found;
        found = option;
    }
    if (!found)
        error_set(error, "unknown option --%.*s", (int)length, name);
    else if (other)
        error_set(error, "--%.*s could be --%s or --%s", (int)length, name, other->name, found->name);
    return other ? NULL : found;
}

static bool take_value(const struct script_option *option, const char *value, struct error *error)
{
    char *end = NULL;
    if (option->text)
        *option->text = value;
    else if (option->integer)
        *option->integer = strtol(value, &end, 10);
    else
        *option->real = strtod(value, &end);
    return !end || (end > value && !*end && (option->integer || isfinite(*option->real))) ||
           fail(error, "--%s: '%s' is not a %snumber", option->name, value, option->integer ? "whole " : "");
}

bool parse_script_options(const struct script_option *options, char *const *arguments, string_vector *operands,
                          struct error *error)
{
    for (bool ended = false; *arguments; arguments++) {
        const char *word = *arguments;
        if (ended || (*word != '-' && *word != '+') || !word[1]) {
            vector_push(operands, word);
            continue;
        }
        if ((ended = equal_strings(word, "--")))
            continue;
        const char *name = word + 1 + starts_with(word, "--"), *equals = strchr(name, '=');
        const struct script_option *option = find_option(options, name, strcspn(name, "="), error);
        if (!option)
            return false;
        if (option->flag && equals)
            return fail(error, "--%s takes no value", option->name);
        if (option->flag)
            *option->flag = true;
        else if (!equals && !arguments[1])
            return fail(error, "--%s needs a value", option->name);
        else if (!take_value(option, equals ? equals + 1 : *++arguments, error))
            return false;
    }
    return true;
}

void print_script_options(const struct script_option *options)
{
    enum { HELP_COLUMN = 24 };
    for (const struct script_option *option = options; option->name; option++) {
        int width = printf("  --%s %s", option->name, option->argument ? option->argument : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}
