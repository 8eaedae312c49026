// The back end that samples with perf_event_open.
#include "record/backend.h"

#include "base/clock.h"
#include "record/event_plan.h"
#include "record/perf_event/birth_clock.h"
#include "record/perf_event/clock_pairs.h"
#include "record/trace/tracing.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

// Each sample takes a whole copy's room in its ring, however small the stack.
enum { RING_FOR_COPIES = 32 << 20, RING_FOR_CHAINS = 2 << 20, ALL_RINGS = 1 << 30, LEAST_SAMPLES_PER_RING = 32 };

enum { MOST_WAKEUPS = 256 };

// A process must still be there when its mappings are read.
#define LONGEST_ROUND (20 * NANOSECONDS_PER_MILLISECOND)
#define SHORTEST_ROUND (NANOSECONDS_PER_MILLISECOND / 2)

// A process that has called exec. `name` is empty once its program has been mapped.
struct unmapped_exec {
    uint32_t pid;
    char name[16];
};

struct sampler {
    struct backend *backend;
    struct record_pipeline *pipeline; // of the present round
    struct rings rings;
    struct captures captures;
    struct event_set set;
    struct clock_pairs pairs;
    struct birth_clock births;
    bool has_birth_clock, was_active, is_late;
    uint64_t mean_period, turn_end, last_round;
    struct random random;
    byte_buffer side_band;
    TABLE(struct unmapped_exec) execs;
    struct string_table set_id_names; // that the user has been told of
};

static bool open_rings(struct sampler *sampler, struct error *error)
{
    const struct backend *backend = sampler->backend;
    size_t size = RING_FOR_CHAINS;
    for_each (event, &backend->list.events)
        size = event->attribute.sample_stack_user ? RING_FOR_COPIES : size;
    while (size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS)
        size /= 2;
    if (!rings_open(&sampler->rings, size, error))
        return false;
    // What a smaller copy leaves out is read from the thread. A size that the user gave stands.
    for_each (event, &backend->list.events)
        if (backend->options->call_graph == GRAPH_AUTO && !backend->options->graph_size)
            event->attribute.sample_stack_user =
                (uint32_t)MIN(event->attribute.sample_stack_user, sampler->rings.size / LEAST_SAMPLES_PER_RING);
    return true;
}

struct preparation {
    struct sampler *sampler;
    struct error *error;
    bool has_rings;
};

// The kernel takes about as long to clear the rings as to verify the BPF program, so it does both at once.
static void prepare_part(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct preparation *preparation = context;
    if (index == 0)
        bpf_capture_load(&preparation->sampler->captures.bpf);
    else
        preparation->has_rings = open_rings(preparation->sampler, preparation->error);
}

static bool open_events(struct sampler *sampler, struct error *error)
{
    struct backend *backend = sampler->backend;
    const struct perf_event_attr *first = &backend->list.events.items[0].attribute;
    // A group must run all the time, which a pair of clocks that take turns does not.
    bool leads_group = backend->list.events.count > 1 && backend->list.events.items[1].joins_group;
    bool is_clock = is_cpu_clock(first) && first->freq && !leads_group;
    const struct named_event *failed;
    int failure = event_set_open(&sampler->set, backend, &sampler->rings, &sampler->captures, is_clock, &failed);
    if (failure == EMFILE && is_clock) {
        event_set_close(&sampler->set);
        if (!(failure = event_set_open(&sampler->set, backend, &sampler->rings, &sampler->captures, false, &failed)))
            backend->options->logger.warning("there are too few descriptors to sample at irregular times, so a loop "
                                             "may beat with the rate. Raise `ulimit -n`");
    }
    if (failure)
        return event_explain_failure(failed, backend->target, failure, error);
    sampler->mean_period = mean_period_of(first);
    clock_pairs_init(&sampler->pairs, &sampler->set);
    sampler->has_birth_clock = is_clock && !backend->options->slows_evenly &&
                               birth_clock_init(&sampler->births, backend, &sampler->rings, &sampler->captures);
    return true;
}

static enum backend_probe probe(struct backend *backend, struct error *error)
{
    struct sampler *sampler = backend->state = allocate(1, sizeof *sampler);
    sampler->backend = backend;
    sampler->random = random_seeded(clock_now(CLOCK_REALTIME));
    if ((backend->access = event_probe_access()) == ACCESS_NONE) {
        error_set(error, "perf_event_open is forbidden here");
        return BACKEND_UNAVAILABLE;
    }
    if (!event_plan_add(&backend->list, backend->options, backend->access, error))
        return BACKEND_FAILED;
    backend->events = allocate(backend->list.events.count, sizeof *backend->events);
    struct preparation preparation = {sampler, error, false};
    parallel_for(captures_prepare(&sampler->captures, backend->options) ? 2 : 1, 2, prepare_part, &preparation);
    // Other recorders may have locked all the memory that this user may, and a command must run all the same.
    if (!preparation.has_rings)
        return BACKEND_UNAVAILABLE;
    captures_open(&sampler->captures, &sampler->rings);
    return open_events(sampler, error) ? BACKEND_READY : BACKEND_FAILED;
}

static void start(struct backend *backend)
{
    struct sampler *sampler = backend->state;
    sampler->last_round = clock_now(CLOCK_MONOTONIC);
    if (backend->access == ACCESS_USER)
        backend->options->logger.notice("recording user space only. For time in the kernel too, run as root, or: sudo "
                                        "sysctl kernel.perf_event_paranoid=1");
    // A thread that waits wakes us, and other reports do not.
    if (backend->tracing)
        epoll_ctl(sampler->rings.wakeups, EPOLL_CTL_ADD, tracing_wakeups(backend->tracing),
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    sampler->was_active = true;
    if (target_is_command(backend->target))
        return;
    if (backend->target->is_delayed)
        event_set_follow_tasks(&sampler->set);
    else
        event_set_switch(&sampler->set, true);
}

// A loss is reported by whichever event next finds room, and the file knows no birth clock.
static void put_loss(struct sampler *sampler, const struct record *record)
{
    uint64_t id = sampler->backend->events[0].ids.items[0];
    size_t start = perf_begin_record(&sampler->side_band, record->type, record->misc);
    put_u64(&sampler->side_band, id);
    put_bytes(&sampler->side_band, record->body.next + sizeof id, cursor_left(&record->body) - 2 * sizeof id);
    put_u64(&sampler->side_band, id);
    perf_end_record(&sampler->side_band, start);
}

static void take_side_band(void *context, const struct record *record, struct record_origin origin)
{
    struct sampler *sampler = context;
    const struct open_event *event = event_set_find(&sampler->set, origin.id);
    if (record->type == PERF_RECORD_LOST)
        put_loss(sampler, record);
    else if (event && !event_set_is_duplicate(&sampler->set, event, origin.tid))
        perf_put_record(&sampler->side_band, record);
}

// Returns a sample as its event describes it, and sets `id` to that event's. See stack_delta.h.
static struct record complete_sample(struct sampler *sampler, const struct record *record, uint64_t *id)
{
    struct captures *captures = &sampler->captures;
    const struct open_event *event = event_set_find(&sampler->set, *id);
    struct record whole = *record;
    if (event && event->lacks_user_chain)
        delta_samples_add_chain(&captures->deltas, record, event->has_period, &whole);
    else if (captures_are_deltas(captures, *id))
        *id = delta_samples_expand(&captures->deltas, record, &whole);
    return whole;
}

static void take_sample(void *context, const struct record *record, struct record_origin origin)
{
    struct sampler *sampler = context;
    struct record whole = complete_sample(sampler, record, &origin.id);
    record = &whole;
    const struct open_event *event = event_set_find(&sampler->set, origin.id);
    sampler->was_active = true;
    if (!event && captures_take_output(&sampler->captures, sampler->pipeline, record))
        return;
    if (!event) {
        struct record kept;
        uint64_t deep_count = sampler->pipeline->deep_stacks->count;
        if (sampler->has_birth_clock && birth_clock_convert(&sampler->births, record, &kept))
            captures_add_sample(&sampler->captures, sampler->pipeline, &sampler->births.event.attribute, &kept);
        if (sampler->pipeline->deep_stacks->count > deep_count)
            birth_clock_enlarge_copies(&sampler->births);
        return;
    }
    if (event->role != ROLE_WHOLE && !clock_pairs_take_sample(&sampler->pairs, event, origin.time))
        return;
    if (event_set_is_duplicate(&sampler->set, event, origin.tid))
        return;
    if (event->event != 0 || !sampler->has_birth_clock || !birth_clock_replaces(&sampler->births, record))
        captures_add_sample(&sampler->captures, sampler->pipeline, &sampler->backend->events[event->event].attribute,
                            record);
}

// When an exec raises a process's privileges, the kernel takes our events from it. That looks like an exit before the
// new program has been mapped.
static void tell_of_set_id_programs(struct sampler *sampler)
{
    const struct tasks *tasks = &sampler->pipeline->recording.tasks;
    for_each (change, &sampler->pipeline->changes) {
        if (change->kind == CHANGE_EXEC) {
            struct unmapped_exec *exec = table_entry(&sampler->execs, &change->pid);
            snprintf(exec->name, sizeof exec->name, "%s", string_at(&tasks->strings, change->text));
            continue;
        }
        uint32_t entry = table_find(&sampler->execs, &change->pid);
        if (entry == NONE)
            continue;
        char *name = sampler->execs.items[entry].name;
        size_t told = string_count(&sampler->set_id_names);
        if (change->kind == CHANGE_EXIT && intern_string(&sampler->set_id_names, name) >= told)
            sampler->backend->options->logger.warning(
                "%s runs unsampled: the kernel hides a program that is set-user-ID, set-group-ID or unreadable. To "
                "sample it, record as root with -a, or with -p once it runs",
                name);
        *name = 0;
    }
    table_keep_if(exec, &sampler->execs, pid, *exec->name);
}

static void follow_interpreters(struct sampler *sampler)
{
    if (!captures_update(&sampler->captures, sampler->pipeline))
        return;
    event_set_attach_captures(&sampler->set, sampler->backend, &sampler->captures);
    birth_clock_attach_captures(&sampler->births);
}

static void read_round(struct sampler *sampler, uint64_t until)
{
    const task_change_vector *changes = &sampler->pipeline->changes;
    struct tracing *tracing = sampler->backend->tracing;
    if (tracing) {
        epoll_wait(sampler->rings.wakeups, (struct epoll_event[MOST_WAKEUPS]){0}, MOST_WAKEUPS, 0);
        tracing_read(tracing, sampler->pipeline);
    }
    sampler->backend->described_until = until;
    rings_read_side_band(&sampler->rings, until, take_side_band, sampler);
    sampler->was_active = sampler->side_band.count > 0;
    pipeline_feed(sampler->pipeline, &sampler->side_band);
    if (tracing)
        tracing_follow_changes(tracing, sampler->pipeline);
    follow_interpreters(sampler);
    if (sampler->backend->events[0].attribute.inherit)
        tell_of_set_id_programs(sampler);
    bool follows_births = sampler->has_birth_clock && !sampler->backend->target->is_delayed;
    if (follows_births)
        birth_clock_begin_round(&sampler->births, changes, sampler->pipeline->account, sampler->is_late);
    rings_read_samples(&sampler->rings, take_sample, sampler);
    if (follows_births)
        birth_clock_end_round(&sampler->births, changes);
    for_each (change, changes) {
        if (change->kind == CHANGE_FORK)
            clock_pairs_note_birth(&sampler->pairs);
        else if (change->kind == CHANGE_EXIT)
            event_set_forget_thread(&sampler->set, sampler->backend, &sampler->rings, change->tid);
    }
}

static uint64_t choose_round_time(struct sampler *sampler, uint64_t now)
{
    // The tracer's waits take the signals that samples send.
    if (sampler->captures.wakes_at_samples && rings_have_records(&sampler->rings))
        return 0;
    uint64_t patience = pipeline_patience(sampler->pipeline, now);
    uint64_t time = !patience             ? random_around(&sampler->random, sampler->mean_period)
                    : sampler->was_active ? MIN(sampler->turn_end - MIN(now, sampler->turn_end), patience)
                                          : patience;
    time = MIN(MAX(time, SHORTEST_ROUND), LONGEST_ROUND);
    return MIN(time, birth_clock_patience(&sampler->births, now));
}

static bool poll_rings(struct backend *backend, struct record_pipeline *pipeline)
{
    struct sampler *sampler = backend->state;
    sampler->pipeline = pipeline;
    follow_interpreters(sampler); // The recorder has fed those that were running already.
    bool was_delayed = backend->target->is_delayed;
    uint64_t round_time = choose_round_time(sampler, clock_now(CLOCK_MONOTONIC));
    bool going = target_wait(backend->target, sampler->rings.wakeups, round_time);
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    sampler->is_late = now - sampler->last_round > round_time + LONGEST_ROUND;
    sampler->last_round = now;
    if (!going)
        event_set_switch(&sampler->set, false);
    else if (was_delayed && !backend->target->is_delayed)
        event_set_switch(&sampler->set, true);
    read_round(sampler, going ? now : UINT64_MAX);
    if (going && !was_delayed && now >= sampler->turn_end) {
        clock_pairs_take_turns(&sampler->pairs);
        sampler->turn_end = now + random_around(&sampler->random, PERIODS_PER_TURN * sampler->mean_period);
    }
    return going;
}

static void stop(struct backend *backend)
{
    struct sampler *sampler = backend->state;
    birth_clock_free(&sampler->births);
    clock_pairs_free(&sampler->pairs);
    event_set_close(&sampler->set);
    captures_close(&sampler->captures);
    rings_close(&sampler->rings);
    vector_free(&sampler->side_band);
    table_free(&sampler->execs);
    string_table_free(&sampler->set_id_names);
    free(sampler);
}

const struct backend_type perf_event_backend = {probe, start, poll_rings, stop, NULL};
