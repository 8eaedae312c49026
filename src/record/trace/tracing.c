#include "record/trace/tracing.h"

#include "formats/perf/probe_hits.h"
#include "record/trace/budget.h"
#include "record/trace/exit_moves.h"
#include "record/trace/hold.h"
#include "record/trace/probe_cost.h"
#include "record/trace/unseen.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define BUDGET_INTERVAL (NANOSECONDS_PER_SECOND / 4)
#define MOST_SHED_AT_ONCE 0.9 // of the probes' cost
#define LONGEST_START (2 * NANOSECONDS_PER_SECOND)

// The loader passes its gate before it loads a program's libraries, and again afterwards.
enum { LOADS_AT_START = 2 };

// The default budget spares a function until it has had many calls, unless the stall has cost this much.
#define LONGEST_SPARED_STALL (20 * NANOSECONDS_PER_SECOND)

// Probes cost more than we have measured when many threads contend for them, so after those calls it has a second
// limit.
enum { MANY_CALLS = 2000000, PERCENT_OF_CPU_AFTER_MANY = 25 };

// A thread's latest hit.
struct last_hit {
    uint32_t tid;
    enum probe_role role;
    struct trap_place place;
    uint64_t time;
};

struct tracing {
    const struct record_options *options;
    struct target *target;
    struct probe_plan plan;
    struct probe_program program;
    struct probe_set set;
    struct exit_moves moves;
    struct probe_cost cost;
    struct probe_budget budget;
    struct traps traps;
    struct hit_writer hits;
    TABLE(struct last_hit) last_hits;
    uint64_t calls, losses, interval_start;
    unsigned loads_to_come; // until the command has its libraries
    struct hold first_stop; // at which the command waits for its names to be checked
    bool has_checked_names, has_told_of_late_start, is_over;
};

static void put_mark(struct tracing *tracing, enum hit_kind kind, uint64_t time, uint32_t function, uint64_t count)
{
    hit_writer_add(&tracing->hits, (struct probe_hit){time, .frame = count, .function = function, .kind = kind});
}

static void note_losses(struct tracing *tracing, uint64_t losses, uint64_t time)
{
    if (losses > tracing->losses)
        put_mark(tracing, HIT_LOSS, time, 0, losses - tracing->losses);
    tracing->losses = MAX(tracing->losses, losses);
}

static void update_running_process(struct tracing *tracing, uint32_t pid)
{
    if (!probe_set_update(&tracing->set, pid) || tracing->target->is_delayed)
        return;
    put_mark(tracing, HIT_LATE_START, clock_now(CLOCK_MONOTONIC), 0, 0);
    if (!tracing->has_told_of_late_start)
        tracing->options->logger.warning("process %u could not be held until its probes were in place, so its first "
                                         "calls may be missing",
                                         pid);
    tracing->has_told_of_late_start = true;
}

// Counts the steps of the command's start. Returns true at the last.
static bool completes_start(struct tracing *tracing, uint32_t pid, enum probe_role role)
{
    if (pid != (uint32_t)tracing->target->child || tracing->has_checked_names || role == SEES_FORK)
        return false;
    if (role == SEES_EXEC)
        tracing->loads_to_come = 1 + (table_entry(&tracing->set.processes, &pid)->has_loader_gate ? LOADS_AT_START : 0);
    return tracing->loads_to_come && --tracing->loads_to_come == 0;
}

static void serve_gate(struct tracing *tracing, const struct probe_report *report, enum probe_role role)
{
    // Another thread's exec ends the first one, to which the probes belong, and takes its id. They are placed anew.
    if (role == SEES_EXEC && report->tid != report->pid) {
        probe_set_remove_process(&tracing->set, table_entry(&tracing->set.processes, &report->pid));
        put_mark(tracing, HIT_LATE_START, report->time, 0, 0);
        probe_program_release(&tracing->program, report->tid);
        return;
    }
    // An exec waits for the other threads to end, and one that our sampler has would wait for us.
    if (role == SEES_EXEC && tracing->target->tracer)
        tracer_detach_all(tracing->target->tracer);
    struct hold hold = {report->pid, report->tid, .own_child = (uint32_t)tracing->target->child};
    if (!probe_program_holds(&tracing->program, report->tid))
        return;
    if (!hold_begin(&hold)) {
        if (role == SEES_LOAD)
            probe_set_update(&tracing->set, report->pid);
        exit_moves_review(&tracing->moves);
        probe_program_release(&tracing->program, report->tid);
        return;
    }
    probe_program_release(&tracing->program, report->tid);
    uint32_t changed = !hold_await(&hold) ? 0 : role == SEES_LOAD ? report->pid : hold_follow(&hold);
    if (changed && role == SEES_FORK) // An earlier process may have had its number.
        probe_set_remove_process(&tracing->set, table_entry(&tracing->set.processes, &changed));
    if (changed)
        probe_set_update(&tracing->set, changed);
    exit_moves_review(&tracing->moves);
    if (changed && completes_start(tracing, changed, role))
        tracing->first_stop = hold;
    else
        hold_end(&hold);
}

static void serve_return(struct tracing *tracing, const struct probe_report *report)
{
    probe_program_note_return(&tracing->program, (struct return_key){report->probe, report->address},
                              probe_set_watch_return(&tracing->set, report->probe, report->address));
    probe_program_release(&tracing->program, report->tid);
}

// One `ret` may be a function's exit and also see its last call return. The kernel runs those probes in either order,
// but the inner call must not end after the outer one.
static uint64_t time_of_hit(struct tracing *tracing, const struct probe_report *report, enum probe_role role)
{
    struct last_hit *last = table_entry(&tracing->last_hits, &report->tid);
    bool shares_trap = last->role == SEES_EXIT && (role == SEES_RETURN || role == SEES_OWN_RETURN) &&
                       last->place.address == report->address && last->place.stack_pointer == report->stack_pointer;
    if (!shares_trap)
        *last = (struct last_hit){report->tid, role, {report->address, report->stack_pointer}, report->time};
    return last->time;
}

static void put_hit(struct tracing *tracing, const struct probe_report *report, const struct planned_probe *probe)
{
    static const enum hit_kind kinds[] = {[SEES_ENTRY] = HIT_ENTRY,
                                          [SEES_EXIT] = HIT_EXIT,
                                          [SEES_BOTH] = HIT_ENTRY,
                                          [SEES_RETURN] = HIT_RETURN,
                                          [SEES_OWN_RETURN] = HIT_OWN_RETURN,
                                          [SEES_CATCH] = HIT_CATCH};
    struct probe_hit hit = {.time = time_of_hit(tracing, report, probe->role),
                            .frame = report->frame,
                            .goroutine = report->goroutine,
                            .pid = report->pid,
                            .tid = report->tid,
                            .function = probe->function == NONE ? 0 : probe->function,
                            .kind = kinds[probe->role],
                            .may_tail_call = report->return_is_probed,
                            .loops_to_entry = probe->loops_to_entry};
    hit_writer_add(&tracing->hits, hit);
    tracing->calls += hit.kind == HIT_ENTRY;
    if (probe->role != SEES_BOTH)
        return;
    hit.kind = HIT_EXIT;
    hit.time++; // which is about what a few instructions take
    hit_writer_add(&tracing->hits, hit);
}

static void take_report(void *context, const struct probe_report *report)
{
    struct tracing *tracing = context;
    struct placed_probe placed = tracing->set.probes.items[report->probe];
    const struct planned_probe *probe = &placed.planned;
    const struct probe_group *group = &tracing->set.groups.items[placed.group];
    // Until its exec, the child of a vfork hits its parent's probes too.
    bool counts = report->pid == group->pid && report->time <= group->until;
    bool is_open = probe_group_is_open(group) && !tracing->is_over;
    if (report->lists_caller && is_open)
        exit_moves_add_caller(&tracing->moves, report);
    bool is_stepped = probe->site.is_stepped;
    bool has_return_address = report->lists_caller || (report->is_held && probe->role == SEES_ENTRY);
    if (!has_return_address)
        traps_note(&tracing->traps, (struct trap_place){report->address, report->stack_pointer}, is_stepped,
                   (struct single_step){report->time, report->address, report->tid});
    if (report->is_held) {
        if (!counts || !is_open || report->lists_caller)
            probe_program_release(&tracing->program, report->tid);
        else if (probe->role == SEES_ENTRY)
            serve_return(tracing, report);
        else
            serve_gate(tracing, report, probe->role);
        return;
    }
    if (report->lists_caller)
        return;
    if (!counts || report->time < group->since || probe->role == SEES_NOTHING)
        return;
    if (probe->movable_exits && is_open)
        exit_moves_add_call(&tracing->moves, report,
                            tracing->cost.stepped - MIN(tracing->cost.emulated, tracing->cost.stepped));
    if (probe->function != NONE) {
        struct traced_function *function = &tracing->plan.functions.items[probe->function];
        function->calls += probe->role == SEES_ENTRY || probe->role == SEES_BOTH;
        uint64_t cost = is_stepped ? tracing->cost.stepped : tracing->cost.emulated;
        function->recent_cost += cost;
        probe_budget_charge(&tracing->budget, report->pid, report->tid, function->is_stopped ? 0 : cost);
    }
    if (report->time < tracing->target->delay_end && tracing->options->target.delay)
        return;
    note_losses(tracing, report->losses, report->time);
    if (target_samples_thread(tracing->target, report->tid))
        put_hit(tracing, report, probe);
}

struct tracing *tracing_open(const struct record_options *options, struct target *target, struct error *error)
{
    struct tracing *tracing = allocate(1, sizeof *tracing);
    tracing->options = options;
    tracing->target = target;
    tracing->budget.percent = options->trace_budget ? options->trace_budget : DEFAULT_TRACE_BUDGET;
    tracing->set = (struct probe_set){.plan = &tracing->plan, .program = &tracing->program};
    tracing->moves.set = &tracing->set;
    if (probe_plan_init(&tracing->plan, &options->traced, &options->logger, error) &&
        probe_program_load(&tracing->program, take_report, tracing, error)) {
        int failure = probe_cost_measure(&tracing->cost, &tracing->set);
        if (!failure)
            return tracing;
        error_set(error, "--trace cannot place a uprobe: %s. Run as root, or in a container add CAP_SYS_ADMIN",
                  strerror(failure));
    }
    tracing_close(tracing);
    return NULL;
}

int tracing_wakeups(const struct tracing *tracing)
{
    return tracing->program.wakeups;
}

// A name may yet match in a library or a program that is loaded later, unless nothing here can load one. Too many
// matches are an error in any case.
static bool check_names(struct tracing *tracing, struct error *error)
{
    tracing->has_checked_names = true;
    bool may_load_code = false;
    for (size_t i = 0; i < tracing->plan.files.count && !*tracing->plan.refusal.message; i++)
        may_load_code |= tracing->plan.files.items[i]->may_load_code;
    if (may_load_code && target_is_command(tracing->target))
        return true;
    if (unseen_check_names(&tracing->plan, error))
        return true;
    if (may_load_code)
        tracing->options->logger.warning("%s. Going on, in case it is loaded later", error->message);
    return may_load_code;
}

static void serve_command(void *tracing)
{
    probe_program_read(&((struct tracing *)tracing)->program);
}

bool tracing_attach(struct tracing *tracing, struct error *error)
{
    struct target *target = tracing->target;
    tracing->interval_start = clock_now(CLOCK_MONOTONIC);
    if (target_is_command(target)) {
        probe_set_place_gates(&tracing->set, (uint32_t)target->child);
        target->before_exec = (struct target_errand){serve_command, tracing};
        return true;
    }
    AUTO_FREE index_vector family = {0};
    vector_append(&family, target->processes.items, target->processes.count);
    list_descendants(&family);
    for_each (pid, &family)
        if (*pid != (uint32_t)getpid() && *pid != (uint32_t)target->child && !target_is_helper(target, *pid))
            probe_set_update(&tracing->set, *pid);
    return check_names(tracing, error);
}

bool tracing_await_command(struct tracing *tracing, struct error *error)
{
    enum { PAUSE_MILLISECONDS = 5 };
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + LONGEST_START;
    while (tracing->loads_to_come && clock_now(CLOCK_MONOTONIC) < deadline &&
           process_is_alive((uint32_t)tracing->target->child)) {
        poll(&(struct pollfd){tracing->program.wakeups, POLLIN, 0}, 1, PAUSE_MILLISECONDS);
        probe_program_read(&tracing->program);
    }
    bool is_sound = !tracing->first_stop.is_stopped || check_names(tracing, error);
    tracing->has_checked_names = true;
    if (!is_sound)
        kill(tracing->target->child, SIGKILL);
    hold_end(&tracing->first_stop);
    return is_sound;
}

// `share` is what the probes have taken of the `whole`.
static void stop_function(struct tracing *tracing, uint32_t number, double share, const char *whole, uint64_t percent)
{
    tracing->plan.functions.items[number].is_stopped = true;
    probe_set_remove_function(&tracing->set, number);
    probe_program_read(&tracing->program);
    put_mark(tracing, HIT_STOP, clock_now(CLOCK_MONOTONIC), number, 0);
    const struct traced_function *function = &tracing->plan.functions.items[number];
    tracing->options->logger.warning(
        "stopped tracing %s after %s calls: probes took %.0f%% of %s, and the budget is %u%%. Trace a function "
        "that is called less often, or give --trace-budget 100 to see every call",
        string_at(&tracing->plan.strings, function->key.name), with_commas(function->calls).text, 100 * share, whole,
        (unsigned)percent);
}

// Returns the traced function whose probes have cost the most in this interval, or NONE.
static uint32_t find_costliest(const struct probe_plan *plan)
{
    uint32_t costliest = NONE;
    uint64_t most = 0;
    for_each (function, &plan->functions) {
        if (function->is_stopped || function->recent_cost <= most)
            continue;
        most = function->recent_cost;
        costliest = (uint32_t)(function - plan->functions.items);
    }
    return costliest;
}

// A stall is the work of all the functions together. One that has a small part in it is spared until the next check.
static void check_budget(struct tracing *tracing, uint64_t interval)
{
    struct stall stall = probe_budget_check(&tracing->budget, interval);
    bool may_spare = !tracing->options->trace_budget && stall.cost < LONGEST_SPARED_STALL;
    double excess = 0;
    for_each (function, &tracing->plan.functions)
        excess += MIN(stall.excess, MOST_SHED_AT_ONCE) * (double)function->recent_cost;
    for (uint32_t number; excess > 0 && (number = find_costliest(&tracing->plan)) != NONE;) {
        if (may_spare && tracing->plan.functions.items[number].calls <= MANY_CALLS)
            break;
        excess -= (double)tracing->plan.functions.items[number].recent_cost;
        stop_function(tracing, number, stall.share, "the caller's CPU time", tracing->budget.percent);
    }
    for (uint32_t i = 0; i < tracing->plan.functions.count; i++) {
        const struct traced_function *function = &tracing->plan.functions.items[i];
        double share = (double)function->recent_cost / (double)interval;
        if (!tracing->options->trace_budget && !function->is_stopped && function->calls > MANY_CALLS &&
            100 * share > PERCENT_OF_CPU_AFTER_MANY)
            stop_function(tracing, i, share, "a CPU", PERCENT_OF_CPU_AFTER_MANY);
        tracing->plan.functions.items[i].recent_cost = 0;
    }
}

// A probe belongs to its process's first thread, and the kernel ignores it once that has ended.
static void forget_ended_processes(struct tracing *tracing)
{
    for_each (process, &tracing->set.processes) {
        if (!process->groups.count || !strchr("ZX", thread_state(process->pid, process->pid)))
            continue;
        bool lives_on = process_is_alive(process->pid);
        if (lives_on && process->was_leaderless)
            tracing->options->logger.warning(
                "the first thread of process %u has ended, so its calls are no longer seen", process->pid);
        if (!lives_on || process->was_leaderless)
            probe_set_remove_process(&tracing->set, process);
        process->was_leaderless = lives_on;
    }
}

static void write_hits(struct tracing *tracing, struct record_pipeline *pipeline)
{
    uint64_t id = pipeline->events[0].ids.items[0];
    for (size_t *next = &pipeline->written_traced_functions; *next < tracing->plan.functions.count; ++*next) {
        struct traced_function_key key = tracing->plan.functions.items[*next].key;
        probed_function_write(&pipeline->writer.pending, id,
                              (struct probed_function){(uint32_t)*next, string_at(&tracing->plan.strings, key.name),
                                                       string_at(&tracing->plan.strings, key.module)},
                              tracing->cost.emulated);
    }
    hit_writer_flush(&tracing->hits, &pipeline->writer.pending, id);
}

void tracing_read(struct tracing *tracing, struct record_pipeline *pipeline)
{
    pipeline->traps = &tracing->traps;
    traps_trim(&tracing->traps);
    tracing->moves.awaits_report = false;
    probe_program_read(&tracing->program);
    if (tracing->moves.awaits_report)
        probe_program_read(&tracing->program);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now - tracing->interval_start >= BUDGET_INTERVAL) {
        check_budget(tracing, now - tracing->interval_start);
        forget_ended_processes(tracing);
        exit_moves_review(&tracing->moves);
        table_keep_if(last, &tracing->last_hits, tid, last->time >= tracing->interval_start);
        tracing->interval_start = now;
    }
    write_hits(tracing, pipeline);
}

void tracing_follow_changes(struct tracing *tracing, const struct record_pipeline *pipeline)
{
    AUTO_FREE_TABLE TABLE(uint32_t) changed = {0};
    for_each (change, &pipeline->changes) {
        const char *path =
            change->kind == CHANGE_MAP ? string_at(&pipeline->recording.tasks.strings, change->text) : "";
        bool is_birth = change->kind == CHANGE_FORK && change->pid != change->parent.pid;
        if (change->pid != KERNEL_PID && (is_birth || (*path == '/' && !is_memory_path(path))))
            table_intern(&changed, &change->pid);
    }
    for_each (pid, &changed) {
        // The loader has yet to pass its gate with what it has mapped, so there is no hurry.
        if (table_entry(&tracing->set.processes, pid)->has_loader_gate)
            probe_set_update(&tracing->set, *pid);
        else
            update_running_process(tracing, *pid);
    }
}

void tracing_stop(struct tracing *tracing, struct record_pipeline *pipeline)
{
    tracing->is_over = true;
    for_each (process, &tracing->set.processes)
        probe_set_remove_process(&tracing->set, process);
    uint64_t end = clock_now(CLOCK_MONOTONIC), losses = probe_program_losses(&tracing->program);
    probe_program_read(&tracing->program);
    note_losses(tracing, losses, end);
    write_hits(tracing, pipeline);
}

void tracing_report(struct tracing *tracing, struct record_result *result)
{
    const struct logger *logger = &tracing->options->logger;
    result->calls = tracing->calls;
    if (tracing->losses)
        logger->warning("%s entries and exits were lost, as they came faster than they could be written. Trace fewer "
                        "functions",
                        with_commas(tracing->losses).text);
    unseen_warn_of_inlining(&tracing->plan);
    result->lacks_functions = tracing->set.has_failed;
    unseen_check_names(&tracing->plan, &result->unmatched);
}

void tracing_close(struct tracing *tracing)
{
    if (!tracing)
        return;
    tracing->target->before_exec = (struct target_errand){0};
    exit_moves_free(&tracing->moves);
    probe_set_free(&tracing->set);
    probe_program_free(&tracing->program);
    probe_plan_free(&tracing->plan);
    probe_budget_free(&tracing->budget);
    traps_free(&tracing->traps);
    hit_writer_free(&tracing->hits);
    table_free(&tracing->last_hits);
    free(tracing);
}
