#include "cli/read_options.h"

#include "base/parallel.h"
#include "cli/messages.h"
#include "cli/values.h"
#include "pt/decode.h"

#include <errno.h>
#include <unistd.h>

static TAKE(take_names)
{
    for (char *name; (name = strsep(&value, ","));)
        vector_push(&settings->load.selection.names, name);
    return true;
}

static TAKE(take_time_range)
{
    struct sample_selection *selection = &settings->load.selection;
    const char *from = strsep(&value, ",");
    if (!value)
        return fail(error, "give FROM,TO in seconds; either may be left out");
    selection->by_time = true;
    selection->from = 0;
    selection->to = UINT64_MAX;
    return (!*from || parse_time(from, &selection->from, error)) &&
           (!*value || parse_time(value, &selection->to, error)) &&
           (selection->from <= selection->to || fail(error, "it ends before it starts"));
}

static TAKE(take_itrace)
{
    settings->load.itrace = value;
    return itrace_parse(value, &(struct pt_sampling){0}, error);
}

static TAKE(take_wakers)
{
    settings->load.waits = WAITS_WITH_WAKERS;
    settings->load.clock = settings->load.clock == CLOCK_ON_CPU ? CLOCK_OFF_CPU : settings->load.clock;
    return true;
}

static TAKE(take_slow_calls)
{
    struct call_choice *choice = &settings->load.selection.calls;
    *choice = (struct call_choice){.is_given = true, .functions = choice->functions};
    if (*value != 'p')
        return parse_time(value, &choice->duration, error) ||
               fail(error, "give a time such as 5ms, or a percentile such as p99");
    const char *digits = value + 1;
    char *end;
    double percent = strtod(digits, &end);
    if (!*end && strspn(digits, "0123456789.") == strlen(digits) && percent < 100)
        choice->percentile = (uint32_t)(percent * (WHOLE_PERCENTILE / 100.0) + 0.5);
    return choice->percentile || fail(error, "a percentile lies between p0 and p100, as p50 and p99.9 do");
}

const struct option_group sample_options = {
    "Samples",
    (const struct option_spec[]){
        {"event", 'e', "NAME|all",
         "the event to show (default: the first); of a heap: allocated, allocations, peak, leaked, live",
         SET(load.event)},
        {"weight", 0, "period|samples|instructions", "what a sample weighs (default: its period, in the event's unit)",
         SET(load.weighting)},
        {"clock", 0, "cpu|off-cpu|wall", "which time to show: running (default), blocked or waiting to run, or both",
         SET(load.clock)},
        {"wakers", 0, NULL, "above each wait, put what its waker did meanwhile; needs a recording with --sched",
         .take = take_wakers},
        {"pid", 'p', "LIST", "keep only these processes: 12,40-45", SET(load.selection.pids)},
        {"tid", 0, "LIST", "keep only these threads", SET(load.selection.tids)},
        {"comm", 0, "NAME,…", "keep only threads with these names", .take = take_names},
        {"cpu", 'C', "LIST", "keep only these CPUs", SET(load.selection.cpus)},
        {"time", 0, "FROM,TO", "keep only this range, in seconds from the start or as perf script's timestamps",
         .take = take_time_range},
        {"slower-than", 0, "TIME|p99", "keep only what happened inside slower calls; needs --trace or Intel PT",
         .take = take_slow_calls},
        {"calls-of", 0, "REGEX", "the functions whose calls --slower-than chooses from (default: all that were timed)",
         SET(load.selection.calls.functions)},
        {"itrace", 0, "SPEC", "sample an Intel PT trace instead of counting every call; i100usg is every 100 µs",
         .take = take_itrace},
        {0},
    },
};

static TAKE(take_group)
{
    settings->query.group = starts_with(value, "label:") ? value + strlen("label:") : NULL;
    settings->labels.grouping = GROUP_COMM;
    if (settings->query.group)
        return *settings->query.group || fail(error, "name the label, as in label:host");
    return parse_choice(value, option->argument, &settings->labels.grouping, error);
}

static TAKE(take_hidden_kinds)
{
    for (const char *name; (name = strsep(&value, ","));) {
        enum hidden_kind kind;
        if (!parse_choice(name, option->argument, &kind, error))
            return false;
        settings->filter.hide_kinds[kind] = true;
    }
    return true;
}

static TAKE(take_no_inline)
{
    settings->load.inlined = false;
    return true;
}

TAKE(take_lines)
{
    settings->load.lines = settings->labels.lines = true;
    return true;
}

const struct option_group frame_options = {
    "Stacks and frames",
    (const struct option_spec[]){
        {"group", 0, "comm|process|thread|none|label:KEY", "the root frame (default: comm, the thread's name)",
         .take = take_group},
        {"focus", 0, "REGEX", "keep only stacks that have a matching frame; a name as printed works too",
         SET(filter.focus)},
        {"exclude", 0, "REGEX", "drop stacks that have a matching frame", SET(filter.exclude)},
        {"hide", 0, "REGEX", "drop matching frames; their callers get their weight", SET(filter.hide)},
        {"hide-module", 0, "REGEX", "drop the frames of matching modules, such as libc", SET(filter.hide_modules)},
        {"hide-kind", 0, "kernel|user|jit|inlined", "drop the frames of these kinds, separated by commas",
         .take = take_hidden_kinds},
        {"no-inline", 0, NULL, "leave out inlined frames", .take = take_no_inline},
        {"join", 0, NULL, "complete truncated stacks from other samples, which may guess wrong",
         SET_TO(load.joining, JOIN_INFERRED)},
        {"no-join", 0, NULL, "leave stacks truncated, even those that an older recording holds joins for",
         SET_TO(load.joining, JOIN_NONE)},
        {"native", 0, NULL, "show an interpreter's own frames too", SET(load.native)},
        {"tiers", 0, NULL, "keep a perf map's own names, which tell a function's tiers apart", SET(load.tiers)},
        {"lines", 0, NULL, "add file and line to each frame", .take = take_lines},
        {"short-names", 0, NULL, "leave out generic arguments and parameters", SET(filter.short_names)},
        {0},
    },
};

static TAKE(take_map)
{
    struct map_option map = {NONE, value};
    size_t digits = strspn(value, "0123456789");
    if (digits && value[digits] == ':')
        map = (struct map_option){(uint32_t)strtoul(value, NULL, 10), value + digits + 1};
    vector_push(&settings->load.search.maps, map);
    return true;
}

const struct option_group name_options = {
    "Where names come from",
    (const struct option_spec[]){
        {"symfs", 0, "DIR", "the root of the recorded machine or container", SET(load.search.symfs)},
        {"debug-dir", 0, "DIR", "look for debug files in DIR, by name or under DIR/.build-id",
         SET(load.search.debug_directories)},
        {"kallsyms", 0, "FILE", "a copy of the recorded machine's /proc/kallsyms", SET(load.search.kallsyms)},
        {"vmlinux", 0, "FILE", "the recorded kernel, with symbols", SET(load.search.vmlinux)},
        {"map", 0, "[PID:]FILE", "a perf map that names JIT code", .take = take_map},
        {0},
    },
};

static TAKE(take_jobs)
{
    uint64_t jobs;
    bool valid = parse_number(value, 1, UINT32_MAX, &jobs, error);
    settings->load.jobs = (unsigned)MIN(jobs, MAX_JOBS);
    return valid;
}

static TAKE(take_nothing)
{
    return true;
}

const struct option_group general_options = {
    "General",
    (const struct option_spec[]){
        {"input", 'i', "INPUT", "the same as giving INPUT as an argument", SET(operands)},
        {"force", 'f', NULL, "ignored; perf needs it to read another user's file, and perflame does not",
         .take = take_nothing},
        {"jobs", 'j', "N", "how many threads to use (default: one for each available core)", .take = take_jobs},
        QUIET_OPTION,
        {0},
    },
};

TAKE(take_source_folder)
{
    int descriptor = open_directory(NULL, value);
    if (descriptor < 0)
        return fail(error, "%s", errno == EACCES ? file_problem(errno) : "no such folder");
    close(descriptor);
    vector_push(&settings->viewer.source_folders, value);
    return settings->viewer.embeds_source = true;
}

const struct option_group viewer_options = {
    "The viewer",
    (const struct option_spec[]){
        SOURCE_OPTIONS,
        {"min-duration", 0, "TIME", "leave Intel PT calls shorter than TIME, such as 10us, out of the timeline",
         SET_TIME(load.min_duration)},
        {0},
    },
};

TAKE(take_limit)
{
    uint64_t limit;
    settings->has_limit = parse_number(value, 0, UINT32_MAX, &limit, error);
    settings->report.limit = limit;
    return settings->has_limit;
}

void settle_table_options(struct settings *settings, size_t rows_for_people)
{
    if (!settings->has_limit && (settings->report.format == FORMAT_TABLE || settings->report.format == FORMAT_MARKDOWN))
        settings->report.limit = rows_for_people;
    if (settings->labels.lines && settings->report.by == BY_FUNCTION)
        settings->report.by = BY_LINE;
    settings->load.lines = settings->report.by == BY_LINE || settings->report.by == BY_CALL_SITE ||
                           (settings->report.by == BY_LOCK && settings->labels.lines);
}

int trouble_status(const struct settings *settings)
{
    return settings->diff.threshold.is_given ? EXIT_USAGE : EXIT_FAILED;
}
