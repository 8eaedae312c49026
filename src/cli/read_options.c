#include "cli/read_options.h"

#include "cli/values.h"
#include "pt/decode.h"

#define WEIGHTS "period|samples|instructions"
#define CLOCKS "cpu|off-cpu|wall"
#define GROUPS "comm|process|thread|none|label:KEY"

TAKE(take_output)
{
    settings->output = value;
    return *value || fail(error, "the name is empty");
}

TAKE(take_json)
{
    settings->report.format = FORMAT_JSON;
    return true;
}

static TAKE(take_event)
{
    settings->load.event = value;
    return true;
}

static TAKE(take_weight)
{
    return parse_choice(value, WEIGHTS, &settings->load.weighting, error);
}

static TAKE(take_clock)
{
    return parse_choice(value, CLOCKS, &settings->load.clock, error);
}

static TAKE(take_pids)
{
    return parse_ranges(value, &settings->load.selection.pids, error);
}

static TAKE(take_tids)
{
    return parse_ranges(value, &settings->load.selection.tids, error);
}

static TAKE(take_cpus)
{
    return parse_ranges(value, &settings->load.selection.cpus, error);
}

static TAKE(take_names)
{
    for (char *name; (name = strsep(&value, ","));)
        vector_push(&settings->load.selection.names, name);
    return true;
}

static TAKE(take_time)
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
    return parse_itrace(value, &(struct sampling){0}, error);
}

const struct option_group sample_options = {
    "Samples",
    (const struct option_spec[]){
        {"event", 'e', "NAME|all", "the event to show (default: the first that has samples)", take_event},
        {"weight", 0, WEIGHTS, "what a sample weighs (default: its period, in the event's unit)", take_weight},
        {"clock", 0, CLOCKS, "time running (default), time blocked or waiting to run, or both", take_clock},
        {"pid", 'p', "LIST", "keep only these processes: 12,40-45", take_pids},
        {"tid", 0, "LIST", "keep only these threads", take_tids},
        {"comm", 0, "NAME,…", "keep only threads with these names", take_names},
        {"cpu", 'C', "LIST", "keep only these CPUs", take_cpus},
        {"time", 0, "FROM,TO", "keep only these seconds: from the start, or as perf script prints them", take_time},
        {"itrace", 0, "SPEC", "sample an Intel PT trace, as in i100usg, instead of following it exactly", take_itrace},
        {0},
    },
};

static TAKE(take_group)
{
    settings->query.group = starts_with(value, "label:") ? value + strlen("label:") : NULL;
    settings->labels.grouping = GROUP_COMM;
    if (settings->query.group)
        return *settings->query.group || fail(error, "name the label, as in label:host");
    return parse_choice(value, GROUPS, &settings->labels.grouping, error);
}

static TAKE(take_focus)
{
    vector_push(&settings->filter.focus, value);
    return true;
}

static TAKE(take_exclude)
{
    vector_push(&settings->filter.exclude, value);
    return true;
}

static TAKE(take_hide)
{
    vector_push(&settings->filter.hide, value);
    return true;
}

static TAKE(take_no_inline)
{
    settings->load.inlined = false;
    return true;
}

static TAKE(take_join)
{
    settings->load.joining = JOIN_INFERRED;
    return true;
}

static TAKE(take_no_join)
{
    settings->load.joining = JOIN_NONE;
    return true;
}

TAKE(take_lines)
{
    settings->load.lines = settings->labels.lines = true;
    return true;
}

static TAKE(take_short_names)
{
    settings->filter.short_names = true;
    return true;
}

const struct option_group frame_options = {
    "Stacks and frames",
    (const struct option_spec[]){
        {"group", 0, GROUPS, "the root frame (default: comm, the thread's name)", take_group},
        {"focus", 0, "REGEX", "keep only stacks that have a matching frame", take_focus},
        {"exclude", 0, "REGEX", "drop stacks that have a matching frame", take_exclude},
        {"hide", 0, "REGEX", "drop matching frames; their callers get their weight", take_hide},
        {"no-inline", 0, NULL, "leave out inlined frames", take_no_inline},
        {"join", 0, NULL, "complete truncated stacks from other samples, which may guess wrong", take_join},
        {"no-join", 0, NULL, "ignore even the joins that a recording holds", take_no_join},
        {"lines", 0, NULL, "add file and line to each frame", take_lines},
        {"short-names", 0, NULL, "leave out generic arguments and parameters", take_short_names},
        {0},
    },
};

static TAKE(take_symfs)
{
    settings->load.search.symfs = value;
    return true;
}

static TAKE(take_debug_directory)
{
    vector_push(&settings->load.search.debug_directories, value);
    return true;
}

static TAKE(take_kallsyms)
{
    settings->load.search.kallsyms = value;
    return true;
}

static TAKE(take_vmlinux)
{
    settings->load.search.vmlinux = value;
    return true;
}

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
        {"symfs", 0, "DIR", "the root of the recorded machine or container", take_symfs},
        {"debug-dir", 0, "DIR", "a folder of debug files, by name or under .build-id", take_debug_directory},
        {"kallsyms", 0, "FILE", "a copy of the recorded machine's /proc/kallsyms", take_kallsyms},
        {"vmlinux", 0, "FILE", "the recorded kernel, with symbols", take_vmlinux},
        {"map", 0, "[PID:]FILE", "a perf map that names JIT code", take_map},
        {0},
    },
};

static TAKE(take_input)
{
    vector_push(&settings->operands, value);
    return true;
}

static TAKE(take_jobs)
{
    uint64_t jobs;
    bool valid = parse_number(value, 1, UINT32_MAX, &jobs, error);
    settings->load.jobs = (unsigned)MIN(jobs, MAX_JOBS);
    return valid;
}

TAKE(take_quiet)
{
    set_quiet();
    return true;
}

static TAKE(take_nothing)
{
    return true;
}

const struct option_group general_options = {
    "General",
    (const struct option_spec[]){
        {"input", 'i', "INPUT", "an input, as perf spells it", take_input},
        {"force", 'f', NULL, "accepted for perf's sake; we read files of any owner", take_nothing},
        {"jobs", 'j', "N", "threads (default: the cores that this process may use)", take_jobs},
        QUIET_OPTION,
        {0},
    },
};
