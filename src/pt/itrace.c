#include "pt/itrace.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

enum { USUAL_PERIOD = 100000 };

static bool read_period(const char **text, struct pt_sampling *sampling)
{
    static const struct {
        const char *name;
        struct pt_sampling unit;
    } units[] = {
        {"i", {SAMPLING_INSTRUCTIONS, 1}},
        {"t", {SAMPLING_TICKS, 1}},
        {"ms", {SAMPLING_TIME, NANOSECONDS_PER_MILLISECOND}},
        {"us", {SAMPLING_TIME, 1000}},
        {"ns", {SAMPLING_TIME, 1}},
        {"", {SAMPLING_TIME, 1}},
    };
    char *end;
    uint64_t number = strtoull(*text, &end, 10);
    size_t i = 0;
    while (!starts_with(end, units[i].name))
        i++;
    *text = end + strlen(units[i].name);
    *sampling = number ? units[i].unit : (struct pt_sampling){SAMPLING_INSTRUCTIONS, 1};
    return !__builtin_mul_overflow(MAX(number, 1), sampling->period, &sampling->period) &&
           sampling->period < UINT64_C(1) << 48;
}

bool itrace_parse(const char *text, struct pt_sampling *sampling, struct error *error)
{
    *sampling = (struct pt_sampling){SAMPLING_TIME, USUAL_PERIOD};
    while (*text) {
        char letter = *text++;
        if (letter == 'i' && isdigit((unsigned char)*text) && !read_period(&text, sampling))
            return fail(error, "the period is too long");
        if (letter == 'g') // stacks are always whole
            text += strspn(text, "0123456789");
        else if (strchr("bcr", letter))
            return fail(error, "branches are not samples. Leave " OPTION("itrace") " out to follow each call" CLI_ONLY(
                                   ", or use `perflame calls`"));
        else if (letter != 'i' && letter != 'e')
            return fail(error, "give i, a period in ms, us, ns, t (ticks) or i (instructions), and g, as in i100usg");
    }
    return true;
}
