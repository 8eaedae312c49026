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
        {"d", 86400 * NANOSECONDS_PER_SECOND},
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

bool parse_size(const char *text, uint64_t *size, struct error *error)
{
    static const char units[] = "KMG";
    char *rest;
    *size = strtoull(text, &rest, 10);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    rest += unit != NULL;
    bool valid = isdigit((unsigned char)*text) && is_one_of(rest, (const char *[]){"", "B", "iB"}, 3) &&
                 !__builtin_mul_overflow(*size, unit ? UINT64_C(1) << 10 * (unit - units + 1) : 1, size);
    return (valid && *size) || fail(error, "'%s' is not a size such as 500K, 256M or 2G", text);
}

static bool parse_calendar_date(const char *text, uint64_t *nanoseconds)
{
    struct tm parts = {.tm_isdst = -1}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%H:%M", &parts);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    uint64_t fraction = 0;
    if (rest && *rest == '.')
        for (uint64_t size = NANOSECONDS_PER_SECOND / 10; isdigit((unsigned char)*++rest); size /= 10)
            fraction += (uint64_t)(*rest - '0') * size;
    bool is_local = rest && !*rest;
    if (rest && !is_local && !equal_strings(rest, " UTC") && (!(rest = strptime(rest, "%z", &zone)) || *rest))
        return false;
    int day = parts.tm_mday;
    time_t seconds = is_local ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;
    *nanoseconds = (uint64_t)MIN(MAX(seconds, 0), UINT32_MAX) * NANOSECONDS_PER_SECOND + fraction;
    return rest && parts.tm_mday == day && parts.tm_year >= 0; // 30 February has become March by now
}

bool parse_date(const char *text, enum rounding rounding, uint32_t *seconds, struct error *error)
{
    uint64_t now = clock_now(CLOCK_REALTIME), time = now;
    const char *number = text + (*text == '@' || *text == '-');
    bool has_unit = number[strspn(number, "0123456789.")], valid = true;
    if (parse_time(number, &time, error)) {
        // A small bare number is more likely a year, or an age that lacks its unit, than a moment in 1970.
        valid =
            has_unit ? *text != '@' : *text == '@' || (*text != '-' && (!time || strlen(text) > strlen("YYYYMMDD")));
        time = has_unit ? now - MIN(time, now) : time;
    } else if (equal_strings(text, "now")) {
        time = now;
    } else {
        valid = parse_calendar_date(text, &time);
    }
    time += rounding == ROUND_UP ? NANOSECONDS_PER_SECOND - 1 : 0;
    *seconds = (uint32_t)MIN(time / NANOSECONDS_PER_SECOND, UINT32_MAX);
    return valid ||
           fail(error, "'%s' is not a time such as 2h (ago), 2026-03-01, '2026-03-01 14:30Z' or @1772375400", text);
}
