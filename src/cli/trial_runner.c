#include "cli/trial_runner.h"

#include "base/clock.h"
#include "base/random.h"
#include "cli/messages.h"
#include "formats/trial/runs.h"
#include "profile/command.h"
#include "record/timed_run.h"
#include "render/text/trial_report.h"

#include <sys/prctl.h>

#define USUAL_GATE 0.02
#define USUAL_TIME (60 * NANOSECONDS_PER_SECOND)

// Judging takes time in proportion to the pairs, so it is done again only when they have grown by this part.
enum { GROWTH_DIVISOR = 16 };

struct runner {
    const struct settings *settings;
    struct run_timer timer;
    struct random random;
    struct progress progress;
    uint64_t start, allowance, deadline; // Only --max-time sets a deadline, which ends a run.
    run_pair_vector pairs;
    size_t next_look;
    struct trial_result result;
};

double trial_gate(const struct settings *settings)
{
    return settings->diff.threshold.is_given ? settings->diff.threshold.value / 100 : USUAL_GATE;
}

void add_command_name(text_buffer *text, const char *line)
{
    AUTO_FREE text_buffer name = {0};
    command_add_shareable_line(&name, line, NULL);
    text_add_printable(text, name.count ? name.items : "a shell command");
}

static void tell_failure(const struct runner *runner, const char *role, const char *line, const struct error *cause)
{
    AUTO_FREE text_buffer name = {0};
    AUTO_FREE char *errors = run_timer_last_errors(&runner->timer);
    add_command_name(&name, line);
    print_error("%s (%s) %s%s", role, name.items, cause->message,
                *errors ? ", and said:" : ". Mend it, or add `|| true` if that is expected");
    for (char *rest = errors; rest && *rest;) {
        text_cut(&name, 0);
        text_add_printable(&name, strsep(&rest, "\n"));
        fprintf(stderr, "  %s\n", name.items);
    }
}

static enum run_end run_command(struct runner *runner, const char *role, const char *line, struct run_cost *cost)
{
    struct error cause;
    enum run_end end = run_timer_run(&runner->timer, line, runner->deadline, cost, &cause);
    if (end == RUN_FAILED)
        tell_failure(runner, role, line, &cause);
    return end;
}

static enum run_end run_side(struct runner *runner, enum side side, struct run_cost *cost)
{
    const string_vector *preparations = &runner->settings->compare.preparations;
    enum run_end end = RUN_SUCCEEDED;
    if (preparations->count)
        end = run_command(runner, "--prepare", preparations->items[side % preparations->count], cost);
    return end == RUN_SUCCEEDED
               ? run_command(runner, side == BEFORE ? "BEFORE" : "AFTER", runner->settings->operands.items[side], cost)
               : end;
}

// The test rests on this coin: whatever the machine does meanwhile is as likely to hit either command.
static enum run_end run_pair(struct runner *runner, struct run_pair *pair)
{
    enum side first = random_fraction(&runner->random) < 0.5 ? BEFORE : AFTER, second = other_side(first);
    enum run_end end = run_side(runner, first, &pair->sides[first]);
    return end == RUN_SUCCEEDED ? run_side(runner, second, &pair->sides[second]) : end;
}

static bool is_sure(struct runner *runner)
{
    size_t count = runner->pairs.count;
    if (count < runner->next_look)
        return false;
    runner->next_look = count + count / GROWTH_DIVISOR + 1;
    runner->result = trial_judge(&runner->pairs, trial_gate(runner->settings));
    return trial_is_complete(&runner->result, runner->settings->record.frequency);
}

static void show_progress(const struct runner *runner)
{
    AUTO_FREE text_buffer text = {0};
    size_t count = runner->pairs.count;
    text_format(&text, "%zu pair%s, time ", count, plural(count));
    add_relative_change(&text, runner->result.metrics[runner->result.judged].change);
    progress_report(&runner->progress, text.items, MIN(clock_now(CLOCK_MONOTONIC) - runner->start, runner->allowance),
                    runner->allowance);
}

// A pair is begun only if one of the mean length would end in time.
static bool has_time(const struct runner *runner)
{
    size_t count = runner->pairs.count;
    uint64_t used = clock_now(CLOCK_MONOTONIC) - runner->start;
    return used + used / (count + 1) < runner->allowance ||
           (count < FEWEST_PAIRS && !runner->settings->compare.max_time);
}

static enum run_end run_pairs(struct runner *runner)
{
    struct run_pair pair;
    enum run_end end = run_pair(runner, &pair); // This one only warms the caches up.
    while (end == RUN_SUCCEEDED && (end = run_pair(runner, &pair)) == RUN_SUCCEEDED) {
        vector_push(&runner->pairs, pair);
        if (is_sure(runner) || !has_time(runner))
            break;
        show_progress(runner);
    }
    clear_progress();
    return end;
}

static int finish(const struct runner *runner, enum run_end end)
{
    struct error error;
    if (end == RUN_FAILED)
        return EXIT_FAILED;
    if (!runner->pairs.count && end == RUN_INTERRUPTED)
        return print_error("interrupted before the first pair of runs was complete");
    if (!runner->pairs.count)
        return print_error("the time was up before each command had run twice, once to warm up. Raise --max-time");
    if (!trial_runs_write(*vector_last(&runner->settings->operands), &runner->pairs, &error))
        return print_error("%s", error.message);
    return end == RUN_INTERRUPTED ? RUNNER_INTERRUPTED : EXIT_DONE;
}

int run_trial(struct settings *settings)
{
    prctl(PR_SET_NAME, TRIAL_RUNNER_NAME);
    uint64_t now = clock_now(CLOCK_MONOTONIC), limit = settings->compare.max_time;
    struct runner runner = {.settings = settings,
                            .random = random_seeded(clock_now(CLOCK_REALTIME)),
                            .progress = terminal_progress(),
                            .start = now,
                            .allowance = limit ? limit : USUAL_TIME,
                            .deadline = limit ? now + MIN(limit, UINT64_MAX - now) : UINT64_MAX};
    const char **commands = settings->operands.items;
    bool uses_shell = command_needs_shell(commands[BEFORE]) || command_needs_shell(commands[AFTER]);
    struct error error;
    int status = run_timer_open(&runner.timer, uses_shell, &error) ? finish(&runner, run_pairs(&runner))
                                                                   : print_error("%s", error.message);
    run_timer_close(&runner.timer);
    vector_free(&runner.pairs);
    return status;
}
