#include "cli/option.h"

#include "cli/values.h"

#include <math.h>

// The member that the option's row names. SET_WITH() has checked its type.
#define MEMBER(type) ((type *)((char *)settings + option->offset))

TAKE(take_switch)
{
    return *MEMBER(bool) = true;
}

TAKE(take_text)
{
    *MEMBER(const char *) = value;
    return true;
}

TAKE(take_list_item)
{
    vector_push(MEMBER(string_vector), value);
    return true;
}

TAKE(take_ranges)
{
    return parse_ranges(value, MEMBER(number_ranges), error);
}

TAKE(take_percentage)
{
    char *end;
    double number = strtod(value, &end);
    *MEMBER(struct percentage_option) = (struct percentage_option){true, number};
    return (end > value && !end[*end == '%'] && number >= 0 && isfinite(number)) ||
           fail(error, "'%s' is not a percentage such as 2.5", value);
}

TAKE(take_choice)
{
    return parse_choice(value, option->argument, MEMBER(unsigned), error);
}

TAKE(take_name)
{
    return take_text(settings, option, value, error) && (*value || fail(error, "the name is empty"));
}

TAKE(take_label)
{
    vector_push(MEMBER(string_vector), value);
    return (strchr(value, '=') && *value != '=') || fail(error, "'%s' is not KEY=VALUE", value);
}

TAKE(take_time)
{
    return parse_time(value, MEMBER(uint64_t), error);
}

TAKE(take_positive_time)
{
    return parse_time(value, MEMBER(uint64_t), error) && (*MEMBER(uint64_t) || fail(error, "it must be more than 0"));
}

TAKE(take_number)
{
    return parse_number(value, 1, option->constant, MEMBER(uint64_t), error);
}

TAKE(take_constant)
{
    *MEMBER(unsigned) = (unsigned)option->constant;
    return true;
}
