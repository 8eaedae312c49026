// `perflame top` shows in the terminal browser where the time of the last second went.
#include "base/clock.h"
#include "cli/live_recorder.h"
#include "cli/pipeline.h"
#include "cli/record_options.h"
#include "render/terminal/browser.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct top {
    struct settings *settings;
    struct live_recorder recorder;
    int signals; // a signalfd for those that end the program
    bool has_shown;
    bool has_load_error;
    struct error load_error; // of the last period
};

static bool receive(void *context)
{
    struct top *top = context;
    live_recorder_receive(&top->recorder);
    struct signalfd_siginfo signal;
    return !top->recorder.has_failed && read(top->signals, &signal, sizeof signal) < 0;
}

static bool load_period(struct top *top, struct profile *profile, const char *path)
{
    const string_vector inputs = {.items = &path, .count = 1};
    struct load_options *options = &top->settings->load; // The profile keeps pointers into them.
    if (driver_load(profile, &inputs, options, &top->settings->filter, &top->load_error))
        return true;
    if (options->clock != CLOCK_WALL || top->load_error.code != ERROR_INVALID_OPTION)
        return false;
    // In a period without a wait, the running time is all of the wall time.
    profile_free(profile);
    profile_init(profile);
    options->clock = CLOCK_ON_CPU;
    bool loaded = driver_load(profile, &inputs, options, &top->settings->filter, &top->load_error);
    options->clock = CLOCK_WALL;
    return loaded;
}

static bool take_profile(void *context, struct profile *profile)
{
    struct top *top = context;
    const char *path = top->recorder.period;
    if (!path)
        return false;
    bool loaded = load_period(top, profile, path);
    (loaded ? live_recorder_keep_period : live_recorder_discard_period)(&top->recorder);
    top->has_load_error = !loaded;
    top->has_shown |= loaded;
    return loaded;
}

static const char *describe_state(void *context)
{
    const struct top *top = context;
    if (top->recorder.socket < 0)
        return "Ended";
    if (top->has_load_error && top->load_error.code != ERROR_NO_SAMPLES)
        return "Unreadable";
    return top->recorder.is_idle || top->has_load_error ? "Idle" : top->has_shown ? "Live" : "Starting";
}

// Ctrl-C must end the command and restore the terminal, as q does. The signals stay blocked. Returns a signalfd.
static int take_ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool show(struct top *top, struct error *error)
{
    AUTO_CLOSE int signals = top->signals = take_ending_signals();
    AUTO_CLOSE int news = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(news, EPOLL_CTL_ADD, signals, &(struct epoll_event){.events = EPOLLIN});
    epoll_ctl(news, EPOLL_CTL_ADD, top->recorder.socket, &(struct epoll_event){.events = EPOLLIN});
    struct profile_feed feed = {news, receive, take_profile, describe_state, top};
    struct browser_options options = prepare_browser(top->settings);
    if (top->settings->record.off_cpu)
        options.start = PANE_CALL_SITES;
    return browse_feed(&feed, &options, error);
}

static int run(struct settings *settings)
{
    struct record_options *options = &settings->record;
    options->target.whole_machine |= !settings->operands.count && !options->target.cgroup;
    int status = finish_record_options(&top_command, settings);
    if (status >= 0)
        return status;
    if (!isatty(STDOUT_FILENO))
        return print_error("top needs a terminal, and standard output is none. Use `perflame run`, or `ssh -t`");
    options->every = options->every ? options->every : NANOSECONDS_PER_SECOND;
    settings->load.clock = options->off_cpu || options->sched ? CLOCK_WALL : CLOCK_ON_CPU;
    settings->load.jobs = 1; // the cores are for the recorded programs

    struct top top = {.settings = settings};
    struct error error;
    bool shown = live_recorder_start(&top.recorder, *options, record_tolerantly, &error) && show(&top, &error);
    status = live_recorder_stop(&top.recorder);
    for_each (warning, &top.recorder.warnings)
        print_warning("%s", *warning);
    if (top.has_load_error && top.load_error.code != ERROR_NO_SAMPLES)
        print_warning("%s", top.load_error.message);
    if (!shown || top.recorder.has_failed) {
        print_error("%s", shown ? top.recorder.error.message : error.message);
        status = status ? status : EXIT_FAILED;
    }
    live_recorder_free(&top.recorder);
    return status;
}

static const struct option_group own_options = {
    "Display",
    (const struct option_spec[]){
        {"every", 'd', "TIME", "how often to show new samples (default: 1s)", .take = take_every},
        {"native", 0, NULL, "show an interpreter's own frames too", SET(load.native)},
        {0},
    },
};

const struct command top_command = {
    .name = "top",
    .operands = "[-- COMMAND…]",
    .summary = "show the hottest functions live, with their callers and code",
    .details = "Shows the last second of a command, running processes or, by default, the machine, in the browser of\n"
               "`report --tui`. c opens a function's callers and a its code. f freezes the table, and q quits and\n"
               "ends the command.",
    .examples = "  perflame top -p nginx\n"
                "  perflame top -d 5 -- ./program\n",
    .groups = {&own_options, &target_options, &sampling_options},
    .takes_command = true,
    .run = run,
};
