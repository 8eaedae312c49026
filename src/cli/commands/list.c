// `perflame list` prints the events that -e takes on this machine.
#include "base/text.h"
#include "cli/command.h"
#include "record/event_catalog.h"

#include <fnmatch.h>

enum { NAME_WIDTH = 50 };

static bool matches(const struct catalog_event *event, const char *pattern)
{
    static const char *const kinds[] = {"hardware", "software", "cache", "pmu", "tracepoint"};
    const char *kind = equal_strings(pattern, "hw") ? "hardware" : equal_strings(pattern, "sw") ? "software" : pattern;
    if (is_one_of(kind, kinds, COUNT_OF(kinds)))
        return equal_strings(event->kind, kind);
    return strcasestr(event->name, pattern) || fnmatch(pattern, event->name, FNM_CASEFOLD) == 0;
}

static bool is_wanted(const struct catalog_event *event, const string_vector *patterns)
{
    for_each (pattern, patterns)
        if (matches(event, *pattern))
            return true;
    return !patterns->count;
}

static int run(struct settings *settings)
{
    CLEANUP(event_catalog_free) struct event_catalog catalog = {0};
    event_catalog_read(&catalog);
    vector_keep_if(event, &catalog.events, is_wanted(event, &settings->operands));
    for_each (event, &catalog.events)
        printf("%-*s %s\n", NAME_WIDTH, event->name, event->kind);
    if (!catalog.has_tracepoints && (!settings->operands.count || !catalog.events.count))
        print_notice("tracepoints are left out, as /sys/kernel/tracing is not mounted or not readable. Run as root");
    if (!catalog.events.count)
        return print_error("this machine has no such event. `perflame list` shows those it has");
    return EXIT_DONE;
}

static const struct option_group own_options = {
    "Options",
    (const struct option_spec[]){
        QUIET_OPTION,
        {0},
    },
};

const struct command list_command = {
    .name = "list",
    .operands = "[PATTERN…]",
    .summary = "list this machine's events",
    .details = "Prints the name and kind of each event that `record -e` and `stat -e` take here, except libpfm4's.\n"
               "PATTERN is part of a name, a shell pattern, or a kind: hardware (hw), software (sw), cache, pmu or "
               "tracepoint.",
    .examples = "  perflame list hardware cache\n"
                "  perflame list 'sched:*'\n",
    .groups = {&own_options},
    .run = run,
};
