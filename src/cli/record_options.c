#include "cli/record_options.h"

#include "base/clock.h"
#include "base/system.h"
#include "cli/faults.h"
#include "cli/values.h"
#include "record/recorder.h"
#include "record/trace/selector.h"

#include <errno.h>
#include <sys/stat.h>

static bool add_id(index_vector *ids, const char *text, struct error *error)
{
    uint64_t id;
    if (!parse_number(text, 1, INT32_MAX, &id, error))
        return false;
    vector_push(ids, (uint32_t)id);
    return true;
}

static bool add_processes_named(index_vector *pids, const char *name, struct error *error)
{
    size_t known = pids->count;
    list_processes_named(pids, name);
    return pids->count > known || fail(error, "no process is named '%s'. `ps -e` lists those that run", name);
}

TAKE(take_processes)
{
    index_vector *pids = &settings->record.target.pids;
    for (char *item; (item = strsep(&value, ","));) {
        bool is_name = item[strspn(item, "0123456789")];
        if (!(is_name ? add_processes_named(pids, item, error) : add_id(pids, item, error)))
            return false;
    }
    return true;
}

const struct option_group target_options = {
    "What to measure, if not the command",
    (const struct option_spec[]){
        {"pid", 'p', "PID,…", "running processes, by pid or by name, until they end", .take = take_processes},
        {"all-cpus", 'a', NULL, "the whole machine; ignored if -p is given, as in perf",
         SET(record.target.whole_machine)},
        {"cgroup", 'G', "NAME", "a cgroup, by its path under /sys/fs/cgroup", SET(record.target.cgroup)},
        {"duration", 0, "TIME", "stop after this long (10, 500ms, 2m), and end the command",
         SET_POSITIVE_TIME(record.target.duration)},
        QUIET_OPTION,
        {0},
    },
};

#define SHORTEST_PERIOD (NANOSECONDS_PER_SECOND / 10)

TAKE(take_every)
{
    return parse_time(value, &settings->record.every, error) &&
           (settings->record.every >= SHORTEST_PERIOD || fail(error, "it must be at least 100ms"));
}

static TAKE(take_frequency)
{
    settings->record.frequency = UINT32_MAX;
    return equal_strings(value, "max") || parse_number(value, 1, UINT32_MAX, &settings->record.frequency, error);
}

static TAKE(take_call_graph)
{
    const char *kind = strsep(&value, ",");
    uint64_t size = 0;
    bool valid = parse_choice(kind, "auto|fp|dwarf|lbr|none", &settings->record.call_graph, error) &&
                 (!value || parse_number(value, 1, LARGEST_STACK_COPY, &size, error));
    settings->record.graph_size = (uint32_t)size;
    return valid;
}

static TAKE(take_frame_pointers)
{
    if (settings->record.call_graph == GRAPH_AUTO) // as for perf, --call-graph wins
        settings->record.call_graph = GRAPH_FRAME_POINTERS;
    return true;
}

static TAKE(take_threads)
{
    for (char *item; (item = strsep(&value, ","));)
        if (!add_id(&settings->record.target.tids, item, error))
            return false;
    return true;
}

// As in perf, a bare number is in milliseconds.
static TAKE(take_delay)
{
    bool is_bare = *value && !value[strspn(value, "0123456789.")];
    AUTO_FREE char *time = format_string("%s%s", value, is_bare ? "ms" : "");
    return parse_time(time, &settings->record.target.delay, error) ||
           fail(error, "'%s' is not a time such as 500 (milliseconds), 2s or 1m", value);
}

// The stacks of allocations repeat each other far more than those of a clock.
static TAKE(take_heap)
{
    settings->record.heap = DEFAULT_HEAP_GAP;
    settings->record.compress = true;
    return !value || (parse_size(value, &settings->record.heap, error) &&
                      (settings->record.heap <= UINT64_C(1) << 40 || fail(error, "it must be at most 1024G")));
}

const struct option_group sampling_options = {
    "Sampling",
    (const struct option_spec[]){
        {"event", 'e', "EVENT,…", "the events to sample, by perf's names (default: cpu-clock)", SET(record.events)},
        {"freq", 'F', "HZ", "samples per second (default: 999, or 199 with --heap)", .take = take_frequency},
        {"count", 'c', "N", "sample every Nth event, instead of at a frequency", SET_NUMBER(record.period, INT64_MAX)},
        {"tid", 't', "TID,…", "sample only these running threads, until they end", .take = take_threads},
        {"delay", 'D', "MS", "start sampling after this many milliseconds, or after a time such as 2s",
         .take = take_delay},
        {"call-graph", 0, "auto|fp|dwarf[,SIZE]|lbr|none",
         "how to get stacks (default: auto, which unwinds while recording)", .take = take_call_graph},
        {"frame-pointers", 'g', NULL, "the same as --call-graph fp", .take = take_frame_pointers},
        {"off-cpu", 0, NULL, "also record where threads block, and for how long", SET(record.off_cpu)},
        {"sched", 0, NULL, "like --off-cpu, and also record scheduling and interrupts; needs root", SET(record.sched)},
        {"compress", 'z', NULL, "compress with zstd", SET(record.compress)},
        {"no-jit", 0, NULL, "do not ask runtimes for their perf maps", SET(record.leaves_jit_alone)},
        {"no-runtimes", 0, NULL, "do not read Python, Java or JavaScript frames", SET(record.leaves_runtimes_alone)},
        {0},
    },
};

static TAKE(take_traced)
{
    CLEANUP(selectors_free) selector_vector checked = {0};
    vector_push(&settings->record.traced, value);
    return selectors_add(&checked, value, error);
}

const struct option_group tracing_options = {
    "Allocations and calls",
    (const struct option_spec[]){
        {"heap", 0, "[=BYTES]", "also sample allocations, one in so many bytes (default: 512K); 1 takes all",
         .take = take_heap},
        {"trace", 0, "FUNCTION,…", "time each call of these: a name, a pattern or MODULE:NAME; needs root",
         .take = take_traced},
        {"trace-budget", 0, "PERCENT", "stop probes that take more of a thread's CPU time (default: 66; 100: never)",
         SET_NUMBER(record.trace_budget, 100)},
        {0},
    },
};

int finish_record_options(const struct command *command, struct settings *settings)
{
    struct record_options *options = &settings->record;
    struct target_options *target = &options->target;
    if (target->tids.count && (target->pids.count || target->cgroup))
        return usage_error(command, "-t does not go with -p or --cgroup");
    for_each (tid, &target->tids)
        vector_push(&target->pids, *tid);
    if (!settings->operands.count && !target->pids.count && !target->whole_machine && !target->cgroup)
        return usage_error(command, "give a command, -p PID, --cgroup or -a");
    if (target->pids.count && target->cgroup)
        return usage_error(command, "give -p or --cgroup, not both");
    if (options->frequency && options->period)
        return usage_error(command, "give -F or -c, not both");
    if (options->traced.count && !target->pids.count && (target->whole_machine || target->cgroup))
        return usage_error(command, "--trace needs a command or -p");
    if (options->trace_budget && !options->traced.count)
        return usage_error(command, "--trace-budget needs --trace");
    options->start_time = clock_now(CLOCK_REALTIME);
    options->logger = (struct logger){print_notice, print_warning};
    vector_push(&options->command_line, "perflame");
    for (char **word = settings->arguments; *word; word++) {
        if (settings->operands.count && *word == settings->operands.items[0] && !equal_strings(word[-1], "--"))
            vector_push(&options->command_line, "--");
        if (settings->operands.count && *word == settings->operands.items[0])
            target->command = word;
        vector_push(&options->command_line, *word);
    }
    return -1;
}

char *create_recording_folder(const char *name)
{
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    for (unsigned number = 1;; number++) {
        char *folder =
            number == 1 ? format_string("%s-%s", name, stamp) : format_string("%s-%s-%u", name, stamp, number);
        if (mkdir(folder, 0777) == 0)
            return folder;
        bool taken = errno == EEXIST;
        if (!taken)
            print_error("%s: cannot create it: %s. %s", folder, strerror(errno),
                        errno == ENOENT && strchr(name, '/') ? "Create the folder that it is in"
                                                             : "Run from another folder, or give --name a path");
        free(folder);
        if (!taken)
            return NULL;
    }
}

bool record_tolerantly(const struct record_options *options, struct record_result *result, struct error *error)
{
    faults_begin_tolerance();
    bool recorded = record(options, result, error);
    struct error shortage;
    if (!faults_end_tolerance(&shortage) && recorded) {
        print_warning("%s. Stacks and names may be missing", shortage.message);
        result->lacks_symbols = true;
    }
    if (recorded && *result->unmatched.message)
        print_error("%s", result->unmatched.message);
    return recorded;
}

int status_of_recording(const struct record_result *result, bool is_rest_done)
{
    bool is_done = is_rest_done && !result->cut_short && !result->lacks_symbols && !result->lacks_functions &&
                   !*result->unmatched.message;
    return result->exit_status ? result->exit_status : is_done ? EXIT_DONE : EXIT_FAILED;
}
