#include "record/intel_pt.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/perf/fingerprint.h"
#include "record/kernel_events.h"
#include "record/program_search.h"
#include "symbols/symbols_folder.h"

#include <inttypes.h>
#include <unistd.h>

#define EVENT_NAME "intel_pt"

// These are in megabytes. The first two are for one CPU.
enum { LARGEST_BUFFER = 128, SMALLEST_BUFFER = 4, ALL_BUFFERS = 1024 };

struct handover {
    const struct record_options *options;
    const char *device; // its folder in sysfs
    bool traces_kernel;
    string_vector command;
    struct arena arena;
};

// Returns where intel_pt stands in a list of events, or NULL.
static const char *find_event(const char *list)
{
    for (const char *found = list; (found = strstr(found, EVENT_NAME)); found++)
        if ((found == list || found[-1] == ',') && strchr("/:,", found[strlen(EVENT_NAME)]))
            return found;
    return NULL;
}

bool asks_for_intel_pt(const struct record_options *options)
{
    for_each (list, &options->events)
        if (find_event(*list))
            return true;
    return false;
}

static bool check(struct handover *handover, struct error *error)
{
    const struct record_options *options = handover->options;
    bool has_hardware = access(handover->device, F_OK) == 0, has_program = program_search("perf") == 0;
    if (!has_hardware)
        return fail(error,
                    "this machine has no Intel PT hardware (there is no %s). It takes an Intel processor from "
                    "Broadwell on, and most "
                    "virtual machines hide it%s. To sample instead, leave -e out",
                    handover->device, has_program ? "" : "; perf, which does the recording, is missing too");
    if (!has_program)
        return fail(error,
                    "Intel PT is recorded by perf, which is not on the PATH. Install it: sudo apt install linux-perf");
    if (options->frequency || options->period || options->off_cpu || options->sched || options->every ||
        options->call_graph != GRAPH_AUTO)
        return fail(
            error,
            "Intel PT traces every branch into one file, so -F, -c, -g, --off-cpu, --sched and --every do not apply");
    return true;
}

// perf starts the command, and its own exit status does not tell why that failed.
static bool check_command(char *const *command, struct record_result *result, struct error *error)
{
    int failure = command ? program_search(command[0]) : 0;
    if (failure)
        result->exit_status = program_explain_failure(command[0], failure, error);
    return !failure;
}

static unsigned long read_capability(const struct handover *handover, const char *name)
{
    AUTO_FREE char *text = read_text_file("%s/caps/%s", handover->device, name);
    unsigned long value = text ? strtoul(text, NULL, 16) : 0;
    return value;
}

// Counting cycles gives times to a few nanoseconds. Failing that, the crystal clock is read as often as it can be.
static const char *best_timing(struct handover *handover)
{
    unsigned long periods = read_capability(handover, "mtc") ? read_capability(handover, "mtc_periods") : 0;
    return read_capability(handover, "psb_cyc") ? "cyc"
           : periods ? arena_format(&handover->arena, "mtc,mtc_period=%d", __builtin_ctzl(periods))
                     : "";
}

// What the user has spelled out stays. The kernel can only be decoded from a copy of its memory.
static const char *complete_event(struct handover *handover, const char *list)
{
    const char *start = find_event(list);
    if (!start)
        return list;
    const char *terms = start + strlen(EVENT_NAME), *modifiers = terms + (*terms == ':');
    int terms_length = 0;
    if (*terms == '/') {
        terms_length = (int)strcspn(++terms, "/");
        modifiers = terms + terms_length + (terms[terms_length] == '/');
    }
    size_t length = strcspn(modifiers, ",");
    bool asks_for_kernel = memchr(modifiers, 'k', length),
         has_choice = asks_for_kernel || memchr(modifiers, 'u', length);
    bool can_copy_kernel = event_probe_access() == ACCESS_KERNEL && access("/proc/kcore", R_OK) == 0;
    handover->traces_kernel = asks_for_kernel || (!has_choice && can_copy_kernel);
    if (!has_choice && !can_copy_kernel)
        handover->options->logger.notice("tracing only user code, as /proc/kcore cannot be read");
    const char *all_terms =
        terms_length ? arena_copy(&handover->arena, terms, (size_t)terms_length) : best_timing(handover);
    return arena_format(&handover->arena, "%.*s" EVENT_NAME "/%s/%s%s", (int)(start - list), list, all_terms,
                        has_choice || can_copy_kernel ? "" : "u", modifiers);
}

static void add_option(struct handover *handover, const char *option, const char *value)
{
    vector_push(&handover->command, option);
    if (value)
        vector_push(&handover->command, value);
}

// Other users may lock too little memory for more than perf's own choice.
static void add_buffer_size(struct handover *handover)
{
    unsigned size = LARGEST_BUFFER;
    while (size > SMALLEST_BUFFER && size * sysconf(_SC_NPROCESSORS_ONLN) > ALL_BUFFERS)
        size /= 2;
    if (geteuid() == 0)
        add_option(handover, "-m", arena_format(&handover->arena, ",%uM", size));
}

static void add_target(struct handover *handover)
{
    const struct target_options *target = &handover->options->target;
    AUTO_FREE text_buffer pids = {0};
    for_each (pid, &target->pids)
        text_format(&pids, "%s%u", pids.count ? "," : "", *pid);
    if (pids.count)
        add_option(handover, target->tids.count ? "-t" : "-p", arena_copy_string(&handover->arena, pids.items));
    else if (target->whole_machine || target->cgroup)
        add_option(handover, "-a", NULL);
    if (target->cgroup)
        add_option(handover, "-G", target->cgroup);
    if (target->command)
        add_option(handover, "--", NULL);
    for (char *const *word = target->command; word && *word; word++)
        add_option(handover, *word, NULL);
}

static void build_command(struct handover *handover)
{
    const struct record_options *options = handover->options;
    add_option(handover, "perf", "record");
    add_option(handover, "-o", options->output);
    for_each (list, &options->events)
        add_option(handover, "-e", complete_event(handover, *list));
    add_buffer_size(handover);
    if (handover->traces_kernel)
        add_option(handover, "--kcore", NULL);
    if (options->compress)
        add_option(handover, "-z", NULL);
    if (options->target.delay)
        add_option(handover, "-D",
                   arena_format(&handover->arena, "%" PRIu64, options->target.delay / NANOSECONDS_PER_MILLISECOND));
    add_target(handover);
    AUTO_FREE text_buffer text = {0};
    for_each (word, &handover->command)
        text_format(&text, " %s", *word);
    options->logger.notice("running%s", text.items);
    add_option(handover, NULL, NULL);
}

static bool stat_recording(struct handover *handover, struct stat *status)
{
    const char *output = handover->options->output;
    return stat(output, status) == 0 &&
           (!S_ISDIR(status->st_mode) || stat(arena_format(&handover->arena, "%s/data", output), status) == 0);
}

static bool run_perf(struct handover *handover, struct record_result *result, struct error *error)
{
    const struct record_options *options = handover->options;
    struct stat before, after;
    bool had_one = stat_recording(handover, &before);
    struct target_options perf = {.command = (char *const *)handover->command.items,
                                  .delay = options->target.delay,
                                  .duration = options->target.duration};
    struct target target;
    bool ran = target_prepare(&target, &perf, NULL, error) && target_start(&target, error);
    while (ran && target_wait(&target, -1, NANOSECONDS_PER_SECOND))
        continue;
    // It takes perf a while to finish a large file, so it gets all the time it needs.
    bool timed_out = target.timed_out;
    if (ran && timed_out)
        kill(target.child, SIGINT);
    target.timed_out = false;
    if (ran)
        target_finish(&target);
    int status = timed_out || (target.interrupted && !options->target.command) ? 0 : target.exit_status;
    target_close(&target);
    if (!ran)
        return false;
    if (!stat_recording(handover, &after) || !after.st_size ||
        (had_one && nanoseconds_of(after.st_mtim) == nanoseconds_of(before.st_mtim)))
        return fail(error, "perf recorded nothing, and ended with status %d. Its own message is above",
                    target.exit_status);
    if (had_one)
        symbols_folder_set_aside(options->output, fingerprint_matches_file);
    *result = (struct record_result){.exit_status = status, .size = (uint64_t)after.st_size, .is_trace = true};
    return true;
}

bool record_intel_pt(const struct record_options *options, struct record_result *result, struct error *error)
{
    struct handover handover = {.options = options};
    const char *sysfs = getenv("SYSFS_PATH"); // where perf looks, too
    handover.device = arena_format(&handover.arena, "%s/bus/event_source/devices/" EVENT_NAME, sysfs ? sysfs : "/sys");
    *result = (struct record_result){0};
    bool recorded = check(&handover, error) && check_command(options->target.command, result, error);
    if (recorded) {
        build_command(&handover);
        recorded = run_perf(&handover, result, error);
    }
    vector_free(&handover.command);
    arena_free(&handover.arena);
    return recorded;
}
