// Describes options as rows of a table, from which the parser, --help, the manuals and the completions are made.
#pragma once

#include "cli/settings.h"

struct option_spec {
    const char *name;
    char letter;          // 0 if it has no short form
    const char *argument; // the placeholder for its value, or NULL for a switch; "[=NAME]" if the value is optional
    const char *help;
    // Stores the value, or fails with what is wrong with it. `value` may be changed, and lasts as long as the settings.
    bool (*take)(struct settings *settings, const struct option_spec *option, char *value, struct error *error);
    size_t offset;     // of the member of the settings that a SET macro names
    uint64_t constant; // the further argument of SET_TO() and SET_NUMBER()
};

static inline bool has_optional_value(const struct option_spec *option)
{
    return option->argument && *option->argument == '[' && option->argument[1] == '=';
}

// Returns what stands between an option's name and its placeholder.
static inline const char *option_separator(const struct option_spec *option)
{
    return option->argument && !has_optional_value(option) ? " " : "";
}

struct option_group {
    const char *title;
    const struct option_spec *options; // the list ends with a NULL name
};

// Declares a `take` function, which need not use all of its parameters.
#define TAKE(name)                                                                                                     \
    bool name(__attribute__((unused)) struct settings *settings,                                                       \
              __attribute__((unused)) const struct option_spec *option, __attribute__((unused)) char *value,           \
              __attribute__((unused)) struct error *error)

// A row ends with `.take = FUNCTION`, or with one of the SET macros, which store into a member of the settings. A
// member of the wrong type does not compile.
#define SET_WITH(member, ...)                                                                                          \
    .take = _Generic(((struct settings *)NULL)->member, __VA_ARGS__), .offset = offsetof(struct settings, member)

// The member's type says how the value is read. An enum gets the value's position in a placeholder such as "a|b|c".
// clang-format off
#define SET(member) \
    SET_WITH(member, bool: take_switch, const char *: take_text, string_vector: take_list_item, \
             number_ranges: take_ranges, struct percentage_option: take_percentage, unsigned: take_choice)
#define SET_NAME(member) SET_WITH(member, const char *: take_name) // text that must not be empty
#define SET_LABEL(member) SET_WITH(member, string_vector: take_label) // KEY=VALUE
#define SET_TIME(member) SET_WITH(member, uint64_t: take_time) // nanoseconds
#define SET_POSITIVE_TIME(member) SET_WITH(member, uint64_t: take_positive_time)
#define SET_NUMBER(member, most) SET_WITH(member, uint64_t: take_number), .constant = (most) // from 1 on
#define SET_TO(member, choice) SET_WITH(member, unsigned: take_constant), .constant = (choice) // for a switch

TAKE(take_switch); TAKE(take_text); TAKE(take_list_item); TAKE(take_ranges); TAKE(take_percentage); TAKE(take_choice);
TAKE(take_name); TAKE(take_label); TAKE(take_time); TAKE(take_positive_time); TAKE(take_number); TAKE(take_constant);

// These rows are the same in many commands.
#define OUTPUT_OPTION {"output", 'o', "FILE", "write there instead of to standard output", SET_NAME(output)}
#define TITLE_OPTION \
    {"title", 0, "TEXT", "the heading (default: the program and the files that it was given)", SET(title)}
#define JSON_OPTION {"json", 0, NULL, "JSON, for programs", SET_TO(report.format, FORMAT_JSON)}
#define QUIET_OPTION {"quiet", 'q', NULL, "no progress or notices", SET(quiet)}
// clang-format on
