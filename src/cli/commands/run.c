// `perflame run` records a command into a new folder, and draws its flame graph and its viewer there.
#include "analysis/subset.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "cli/faults.h"
#include "cli/pipeline.h"
#include "cli/record_options.h"
#include "record/program_search.h"
#include "record/repeater.h"
#include "render/text/calls.h"

#include <inttypes.h>
#include <unistd.h>

#define VIEWER_NAME "profile.html"

enum { TOP_ROWS = 10 };

// Returns the command that shows all rows of a table, as a string to free().
static char *command_for_all(const struct loaded *loaded, const char *command)
{
    const char *recording = loaded->settings->operands.items[0];
    AUTO_FREE text_buffer path = {0};
    text_add(&path, *recording == '-' ? "./" : "");
    text_add_shell_word(&path, recording);
    text_buffer text = {0};
    text_format(&text, "`perflame %s --limit 0 ", command);
    text_add_printable(&text, path.items);
    text_add(&text, "`");
    return text.items;
}

// The table of waits then says where the time went, and repeating the command would add nothing.
static bool has_mostly_waited(const struct loaded *loaded)
{
    const struct record_options *options = &loaded->settings->record;
    uint64_t period = NANOSECONDS_PER_SECOND / (options->frequency ? options->frequency : DEFAULT_FREQUENCY);
    uint64_t running = loaded->profile->unit.kind == UNIT_NANOSECONDS ? loaded->quality.all.weight
                                                                      : loaded->quality.all.count * period;
    return (options->off_cpu || options->sched) && loaded->profile->duration / 2 > running;
}

static void print_top_functions(const struct loaded *loaded)
{
    const struct target_options *target = &loaded->settings->record.target;
    uint64_t count = loaded->quality.all.count;
    AUTO_FREE char *command = command_for_all(loaded, "report --no-inline");
    if (!has_too_few_samples(loaded->profile, count))
        write_report(stderr, loaded->profile, &loaded->quality,
                     (struct report_options){.limit = TOP_ROWS, .command_for_all = command, .skips_inlined = true});
    else if (!has_mostly_waited(loaded))
        print_notice("%s sample%s: too few to say where the time went. %s, or raise -F", with_commas(count).text,
                     plural(count),
                     measures_command(target) ? "Repeat a short command with -r 100" : "Record for longer");
}

// Takes the waits out of a profile of wall time, which saves reading the recording once more.
static void print_top_waits(const struct loaded *loaded)
{
    const struct profile *wall = loaded->profile;
    CLEANUP(profile_subset_free) struct profile waits = profile_without_samples(wall);
    AUTO_FREE struct event *events = allocate(wall->events.count, sizeof *events);
    for (size_t i = 0; i < wall->events.count; i++) {
        events[i] = wall->events.items[i];
        events[i].shown &= events[i].kind == EVENT_OFF_CPU;
    }
    waits.events.items = events;
    for_each (sample, &wall->samples)
        if (events[sample->key.event].shown)
            profile_add_sample(&waits, *sample);
    struct quality quality = profile_quality(&waits);
    AUTO_FREE char *command = command_for_all(loaded, "report --clock off-cpu --by call-site");
    if (waits.samples.count)
        write_report(stderr, &waits, &quality,
                     (struct report_options){.by = BY_CALL_SITE, .limit = TOP_ROWS, .command_for_all = command});
}

static void print_top_allocations(const struct loaded *loaded)
{
    AUTO_FREE char *command = command_for_all(loaded, "report --event peak --by call-site");
    write_report(stderr, loaded->profile, &loaded->quality,
                 (struct report_options){.by = BY_CALL_SITE, .limit = TOP_ROWS, .command_for_all = command});
}

// Follows the flame graph. The context says whether to write the viewer beside it, from the same profile.
static bool add_table_and_viewer(const struct loaded *loaded, struct error *error)
{
    const struct settings *settings = loaded->settings;
    if (!settings->quiet && settings->load.event)
        print_top_allocations(loaded);
    else if (!settings->quiet && settings->load.clock == CLOCK_ON_CPU)
        print_top_functions(loaded);
    else if (!settings->quiet)
        print_top_waits(loaded);
    if (!*(const bool *)loaded->context)
        return true;
    AUTO_FREE char *folder = directory_name(settings->output), *path = format_string("%s/" VIEWER_NAME, folder);
    bool written = write_profile(loaded, (struct driver_output){format_find_writer("html"), .path = path}, error);
    if (written && settings->run.opens_browser)
        open_in_browser(path);
    return written;
}

static bool draw(struct settings *settings, const char *folder, const char *file, enum clock_choice clock,
                 bool with_viewer)
{
    AUTO_FREE char *path = format_string("%s/%s", folder, file);
    settings->output = path;
    settings->load.clock = clock;
    settings->load.lines = true; // for call sites
    settings->load.timeline = false;
    settings->load.heap_detail = HEAP_SHOWN_ONLY;
    if (with_viewer)
        driver_prepare(&settings->load, format_find_writer("html"));
    struct pipeline pipeline = {
        .output.format = format_find_writer("svg"), .finish = add_table_and_viewer, .context = &with_viewer};
    bool drawn = run_pipeline(settings, pipeline) == EXIT_DONE;
    if (drawn)
        print_notice("wrote %s%s", path, with_viewer ? ", and " VIEWER_NAME " to explore" : "");
    return drawn;
}

static bool print_calls(const struct loaded *loaded, struct error *error)
{
    (void)error;
    CLEANUP(call_times_free) struct call_times times;
    call_times_build(&times, loaded->profile);
    fputc('\n', stderr);
    AUTO_FREE char *command = command_for_all(loaded, "calls");
    write_calls(stderr, loaded->profile, &times,
                (struct report_options){.limit = TOP_ROWS, .command_for_all = command});
    return true;
}

static bool list_calls(struct settings *settings)
{
    settings->output = NULL;
    settings->load.timeline = false;
    settings->load.calls = true;
    return run_pipeline(settings, (struct pipeline){.finish = print_calls}) == EXIT_DONE;
}

// Like record_tolerantly(), with the repeater in the command's place.
static bool record_repeats(struct record_options options, uint64_t repeats, struct record_result *result,
                           struct error *error)
{
    char *const *command = options.target.command;
    int failure = program_search(command[0]);
    if (failure) {
        *result = (struct record_result){.exit_status = program_explain_failure(command[0], failure, error)};
        return false;
    }
    AUTO_FREE char *program = subprocess_program(), *count = format_string("%" PRIu64, repeats);
    AUTO_FREE VECTOR(char *) words = {0};
    vector_push(&words, program);
    vector_push(&words, (char *)REPEATER_NAME);
    vector_push(&words, count);
    for (; *command; command++)
        vector_push(&words, *command);
    vector_push(&words, NULL);
    options.target.repeated = *options.target.command;
    options.target.command = words.items;
    return record_tolerantly(&options, result, error);
}

static int run(struct settings *settings)
{
    int status = finish_record_options(&run_command, settings);
    if (status >= 0)
        return status;
    char *const *command = settings->record.target.command;
    if (settings->run.repeats && !command)
        return usage_error(&run_command, "-r needs a command");
    AUTO_FREE char *folder =
        create_recording_folder(settings->run.name                               ? settings->run.name
                                : command && !settings->record.target.pids.count ? base_name(command[0])
                                                                                 : "profile");
    if (!folder)
        return EXIT_FAILED;
    AUTO_FREE char *recording = format_string("%s/perf.data", folder);
    settings->record.output = recording;
    struct record_result result;
    struct error error;
    bool recorded = settings->run.repeats > 1 ? record_repeats(settings->record, settings->run.repeats, &result, &error)
                                              : record_tolerantly(&settings->record, &result, &error);
    if (!recorded) {
        rmdir(folder);
        print_error("%s", error.message);
        status = result.exit_status ? result.exit_status : EXIT_FAILED;
    } else {
        bool drawn = true;
        faults_set_status(status_of_recording(&result, false));
        bool follows_switches = settings->record.off_cpu || settings->record.sched;
        settings->operands.count = 0;
        vector_push(&settings->operands, *result.path ? result.path : recording);
        if (result.samples > result.heap_samples || result.unsampled_time || result.is_trace)
            drawn = draw(settings, folder, "flamegraph.svg", CLOCK_ON_CPU, !result.heap_samples);
        else if (!result.cut_short && !follows_switches && !result.heap_samples)
            print_warning("%s has no samples to draw: the program was idle or too brief. Raise -F, or try --off-cpu%s",
                          recording, measures_command(&settings->record.target) ? " or -r 100" : "");
        if (follows_switches)
            drawn &= draw(settings, folder, "wall.svg", CLOCK_WALL, !result.samples);
        if (result.heap_samples) {
            settings->load.event = heap_measure_name(HEAP_PEAK);
            drawn &= draw(settings, folder, "peak.svg", CLOCK_ON_CPU, true);
            settings->load.event = NULL;
        }
        if (result.calls && !settings->quiet)
            drawn &= list_calls(settings);
        status = status_of_recording(&result, drawn);
    }
    return status;
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"name", 0, "NAME", "the folder is NAME-TIME (default: the command's name)", SET_NAME(run.name)},
        {"repeat", 'r', "N", "run the command N times into one profile; a run that fails is the last",
         SET_NUMBER(run.repeats, UINT16_MAX)},
        TITLE_OPTION,
        SOURCE_OPTIONS,
        {"open", 0, NULL, "open the viewer in a browser", SET(run.opens_browser)},
        {0},
    },
};

const struct command run_command = {
    .name = "run",
    .operands = "-- COMMAND…",
    .summary = "record a command and draw its flame graph",
    .details =
        "Records into a new folder, writes flamegraph.svg and the viewer profile.html there, and lists the top\n"
        "functions. The command keeps its input, output, signals and exit status, so this can stand in for it. After\n"
        "Ctrl-C there is still a picture.",
    .examples = "  perflame run -- ./program --its-flag\n"
                "  perflame run --name block --open -- ./app --dev\n"
                "  perflame run -r 200 -- ./brief-program\n"
                "  perflame run --heap -- ./program\n"
                "  perflame run -p 1234 --duration 10\n",
    .groups = {&own_options, &target_options, &sampling_options, &tracing_options},
    .takes_command = true,
    .run = run,
};
