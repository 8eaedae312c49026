#include "cli/values.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number, struct error *error)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || *number < least || *number > most)
        return fail(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least, most);
    return true;
}

bool parse_choice(const char *text, const char *choices, unsigned *choice, struct error *error)
{
    *choice = 0;
    for (const char *next = choices; *next; ++*choice) {
        size_t length = strcspn(next, "|");
        if (length == strlen(text) && starts_with(next, text))
            return true;
        next += length + (next[length] == '|');
    }
    return fail(error, "'%s' is not one of %s", text, choices);
}

bool parse_ranges(char *text, number_ranges *ranges, struct error *error)
{
    for (char *item; (item = strsep(&text, ","));) {
        struct number_range range;
        const char *first = strsep(&item, "-");
        if (!parse_number(first, 0, UINT32_MAX, &range.first, error) ||
            !parse_number(item ? item : first, range.first, UINT32_MAX, &range.last, error))
            return false;
        vector_push(ranges, range);
    }
    return true;
}

bool parse_time(const char *text, uint64_t *nanoseconds, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {
        {"", NANOSECONDS_PER_SECOND},
        {"s", NANOSECONDS_PER_SECOND},
        {"ms", NANOSECONDS_PER_MILLISECOND},
        {"us", 1000},
        {"ns", 1},
        {"m", 60 * NANOSECONDS_PER_SECOND},
        {"h", 3600 * NANOSECONDS_PER_SECOND},
    };
    // A double would lose the last digits of a timestamp.
    size_t whole_digits = strspn(text, "0123456789");
    const char *fraction = text + whole_digits + (text[whole_digits] == '.'),
               *unit = fraction + strspn(fraction, "0123456789");
    for (size_t i = 0; i < COUNT_OF(units) && (whole_digits || unit > fraction); i++) {
        if (!equal_strings(unit, units[i].name) ||
            __builtin_mul_overflow(strtoull(text, NULL, 10), units[i].size, nanoseconds) || *nanoseconds > INT64_MAX)
            continue;
        for (uint64_t size = units[i].size / 10; fraction < unit; fraction++, size /= 10)
            *nanoseconds += (uint64_t)(*fraction - '0') * size;
        return true;
    }
    return fail(error, "'%s' is not a time such as 1.5 (seconds), 200ms or 2m", text);
}
