#include "record/perf_event/birth_clock.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/event_plan.h"
#include "record/perf_event/random_period.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The usual clock misses about one sample of each task. That matters when it is one sample in this many.
enum { SAMPLES_PER_END = 64, MOST_NEED = 32 * SAMPLES_PER_END };

// A task that has taken this many samples is not short, and would pay for both clocks all its life.
enum { MOST_BIRTH_SAMPLES = 512, MOST_USUAL_SAMPLES = 128 };

// No age below the shortest period is sampled, so that period is at most this part of the mean task.
enum { PERIODS_PER_TASK = 100 };

// Opening clocks interrupts their owners, and takes at most this part of the time.
enum { TIME_DIVISOR = 20 };

// In a late round, a task is short if it lives for at most this many mean periods.
enum { SHORT_TASK_PERIODS = 8 };

#define SHORTEST_DRAW_GAP (NANOSECONDS_PER_MILLISECOND / 2)

enum { MOST_EVENTS = 8192, RECENT_ENDS = 64, SAMPLES_PER_RING = 64, FIRST_COPY = 16 << 10, BUSY_PERIODS = 100 };

// A kernel before 6.12 cannot put an inherited event's count into its samples.
static bool samples_can_hold_age(struct perf_event_attr attribute)
{
    attribute.sample_type |= PERF_SAMPLE_READ;
    attribute.disabled = true;
    int descriptor = open_perf_event(&attribute, 0, -1, 0);
    return descriptor >= 0 && close(descriptor) == 0;
}

bool birth_clock_init(struct birth_clock *clock, const struct backend *backend, const struct rings *rings,
                      const struct captures *captures)
{
    const struct named_event *usual = backend->list.events.items;
    *clock = (struct birth_clock){
        .event = *usual,
        .rings = rings,
        .captures = captures,
        .mean_period = mean_period_of(&usual->attribute),
        .file_id = backend->events[0].ids.items[0],
        .random = random_seeded(clock_now(CLOCK_MONOTONIC)),
    };
    // The kernel throttles an event that samples faster than this.
    uint64_t most_rate = (uint64_t)MAX(read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", 0), 1);
    clock->least_period = MAX(NANOSECONDS_PER_SECOND / most_rate, SHORTEST_PERIOD);
    if (!usual->attribute.inherit || clock->least_period > clock->mean_period / 2)
        return false;
    struct perf_event_attr *attribute = &clock->event.attribute;
    *attribute = attribute_for_samples_only(*attribute);
    attribute->freq = attribute->enable_on_exec = false;
    attribute->sample_period = clock->mean_period;
    clock->largest_copy = attribute->sample_stack_user;
    if (backend->options->call_graph == GRAPH_AUTO && !backend->options->graph_size) {
        clock->largest_copy = (uint32_t)MIN(clock->largest_copy, rings->size / SAMPLES_PER_RING);
        attribute->sample_stack_user = MIN(clock->largest_copy, FIRST_COPY);
    }
    attribute->sample_type |= samples_can_hold_age(*attribute) ? PERF_SAMPLE_READ : 0;
    return true;
}

static struct born_task *find_task(struct birth_clock *clock, uint32_t tid)
{
    uint32_t entry = table_find(&clock->tasks, &tid);
    return entry == NONE ? NULL : &clock->tasks.items[entry];
}

// Returns the open clock that has an event with this id, or NULL.
static struct owned_clock *find_clock(const struct birth_clock *clock, uint64_t id)
{
    size_t count = count_up_to(clock->clocks.items, clock->clocks.count, sizeof *clock->clocks.items, id);
    return count && id <= clock->clocks.items[count - 1].last_id ? &clock->clocks.items[count - 1] : NULL;
}

// Returns the clock that samples a child that the task starts at this time, or NULL.
static struct owned_clock *clock_for_child(const struct birth_clock *clock, const struct born_task *parent,
                                           uint64_t time)
{
    struct owned_clock *own = find_clock(clock, parent->own_clock);
    return own && time > own->opened_at ? own : find_clock(clock, parent->clock);
}

// Marks the event on one CPU as stale, or with NONE all of them.
static void mark_stale(struct owned_clock *owned, uint32_t cpu)
{
    for_each (event, &owned->events)
        event->is_stale |= cpu == NONE || event->kernel.cpu == cpu;
}

static void note_births(struct birth_clock *clock, const task_change_vector *changes)
{
    for_each (change, changes) {
        if (change->kind != CHANGE_FORK)
            continue;
        struct born_task parent = *table_entry(&clock->tasks, &change->parent.tid);
        struct owned_clock *owned = clock_for_child(clock, &parent, change->time);
        struct born_task *task = table_entry(&clock->tasks, &change->tid);
        *task = (struct born_task){.tid = change->tid, .parent = change->parent.tid, .born_at = change->time};
        if (!owned)
            continue;
        task->clock = owned->first_id;
        // A fork copies the events long before it is reported, so the first one may have begun before the clock did.
        task->may_lack_clock = owned->owner == parent.tid ? !owned->has_had_heir : parent.may_lack_clock;
        owned->has_had_heir = true;
        task->shortest_period =
            change->time < owned->range_changed_at ? owned->earlier_shortest_period : owned->shortest_period;
        owned->living_heirs++;
        clock->last_activity = change->time;
        // Tasks also run on CPUs where none of them ends.
        owned->events.items[change->tid % owned->events.count].is_stale = true;
    }
}

static void pass_over_unwatched(struct birth_clock *clock, const task_change_vector *changes)
{
    size_t count = 0;
    for_each (change, changes) {
        struct born_task *task = change->kind == CHANGE_EXIT ? find_task(clock, change->tid) : NULL;
        if (task && task->born_at >= changes->items[0].time &&
            change->time - task->born_at <= SHORT_TASK_PERIODS * clock->mean_period)
            task->is_passed_over = ++count > MOST_ALIKE;
    }
}

void birth_clock_begin_round(struct birth_clock *clock, const task_change_vector *changes, struct cpu_account *account,
                             bool is_late)
{
    clock->account = account;
    note_births(clock, changes);
    if (is_late && account->period)
        pass_over_unwatched(clock, changes);
}

bool birth_clock_replaces(struct birth_clock *clock, const struct record *record)
{
    struct cursor body = record->body;
    struct common_sample_fields head;
    read_into(&body, &head, sizeof head);
    clock->need = MAX(clock->need - 1, -SAMPLES_PER_END);
    struct born_task *task = find_task(clock, head.tid);
    bool is_in_burst = task && task->born_at && !task->clock && clock->account->period;
    bool is_brief = first_burst_passes_over(&clock->first_burst, is_in_burst ? &task->in_burst : NULL, &head);
    if (!task)
        return false;
    struct owned_clock *own = find_clock(clock, task->own_clock), *inherited = find_clock(clock, task->clock);
    // An owner pays for its own clock, and must not be left with a short period.
    if (own)
        mark_stale(own, (uint32_t)head.cpu);
    if (inherited)
        inherited->must_close |= ++task->usual_samples > MOST_USUAL_SAMPLES;
    else if (is_brief || task->is_passed_over)
        clock->account->dropped += clock->mean_period;
    // A first sample alone would show short tasks at one age only.
    return is_brief || task->is_passed_over || (inherited && (!task->may_lack_clock || task->usual_samples == 1));
}

bool birth_clock_convert(struct birth_clock *clock, const struct record *record, struct record *kept)
{
    struct cursor body = record->body;
    struct common_sample_fields head;
    read_into(&body, &head, sizeof head);
    struct born_task *task = table_entry(&clock->tasks, &head.tid);
    struct owned_clock *owned = find_clock(clock, head.id);
    // An owner's clock starts afresh at each change of period, so only its descendants are sampled by it.
    if (!owned || owned->owner == task->tid || !head.period)
        return false;
    owned->must_close |= ++task->birth_samples > MOST_BIRTH_SAMPLES;
    if (owned->first_id != task->clock)
        return false;
    task->may_lack_clock = false;
    // Counting misses the samples that fell in the kernel, for a user who may not see those.
    task->age += head.period;
    if (clock->event.attribute.sample_type & PERF_SAMPLE_READ) {
        uint64_t periods = (read_u64(&body) + head.period / 4) / head.period;
        task->age = MAX(periods, 1) * head.period;
    }
    double weight =
        random_period_weight((struct period_range){task->shortest_period, clock->mean_period}, head.period, task->age);
    clock->recent_time += weight;
    if (task->is_passed_over) {
        clock->account->dropped += head.period;
        return false;
    }
    clock->owed += weight;
    if (clock->owed < (double)clock->mean_period / 2)
        return false;

    head.id = clock->file_id;
    head.period = (uint64_t)round(clock->owed / (double)clock->mean_period) * clock->mean_period;
    clock->owed -= (double)head.period;
    clock->sample.count = 0;
    size_t start = perf_begin_record(&clock->sample, record->type, record->misc);
    put_bytes(&clock->sample, &head, sizeof head);
    put_bytes(&clock->sample, body.next, cursor_left(&body));
    perf_end_record(&clock->sample, start);
    *kept = *record;
    kept->body = cursor_at(bytes_of(&clock->sample), RECORD_HEADER_SIZE, false);
    return true;
}

void birth_clock_enlarge_copies(struct birth_clock *clock)
{
    if (clock->event.attribute.sample_stack_user == clock->largest_copy)
        return;
    clock->event.attribute.sample_stack_user = clock->largest_copy;
    for_each (owned, &clock->clocks)
        owned->must_close = true;
}

// Longer tasks allow a longer shortest period, which costs fewer interrupts.
static uint64_t choose_shortest_period(const struct birth_clock *clock)
{
    double most = MIN(clock->recent_time / (clock->recent_ends + 1) / PERIODS_PER_TASK, (double)clock->mean_period / 2);
    uint64_t period = clock->least_period;
    while ((double)period * 2 <= most)
        period *= 2;
    return period;
}

// Steps of the golden ratio cover the range more evenly than independent draws.
static void draw_period(const struct birth_clock *clock, const struct owned_clock *owned, struct birth_event *event)
{
    event->fraction = fmod(event->fraction + (sqrt(5) - 1) / 2, 1);
    event->is_stale = false;
    uint64_t period =
        random_period_at((struct period_range){owned->shortest_period, clock->mean_period}, event->fraction);
    ioctl(event->kernel.descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

// The kernel swaps the events of a parent and a child that has all the same ones. An owner would lose its own that way,
// and with them the period that we can change. An event that is not inherited prevents it.
static int open_anchor(uint32_t tid)
{
    struct perf_event_attr attribute = {.type = PERF_TYPE_SOFTWARE,
                                        .size = sizeof attribute,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .disabled = true,
                                        .exclude_kernel = true,
                                        .exclude_hv = true};
    return open_perf_event(&attribute, (int)tid, -1, 0);
}

static void close_clock(struct owned_clock *owned)
{
    for_each (event, &owned->events)
        close(event->kernel.descriptor);
    vector_free(&owned->events);
    close(owned->anchor);
}

static void add_owner(struct birth_clock *clock, struct born_task *task)
{
    struct owned_clock owned = {
        .owner = task->tid, .anchor = open_anchor(task->tid), .shortest_period = choose_shortest_period(clock)};
    // The task has ended, or we have run out of descriptors.
    if (owned.anchor < 0)
        return;
    AUTO_FREE index_vector cpus = {0};
    AUTO_FREE descriptor_vector opened = {0};
    for_each (ring, &clock->rings->rings)
        vector_push(&cpus, ring->cpu);
    bool is_open = event_open(&clock->event, (int)task->tid, &cpus, &opened) == 0 && opened.count;
    for_each (kernel, &opened) {
        ioctl(kernel->descriptor, PERF_EVENT_IOC_ID, &owned.last_id);
        owned.first_id = owned.first_id ? owned.first_id : owned.last_id;
        vector_push(&owned.events, (struct birth_event){*kernel, random_fraction(&clock->random), false});
        captures_attach(clock->captures, &clock->event.attribute, kernel->descriptor);
        rings_connect(clock->rings, *kernel);
        draw_period(clock, &owned, vector_last(&owned.events));
    }
    if (is_open) {
        event_descriptors_switch(&opened, true);
        clock->last_activity = owned.opened_at = clock_now(CLOCK_MONOTONIC);
        task->own_clock = owned.first_id;
        vector_push(&clock->clocks, owned);
    } else {
        close_clock(&owned);
    }
}

// Sees to it that more tasks like this one get a period that we can change: through its parent, or where each task
// starts the next and ends, through the task itself.
static void cover_family(struct birth_clock *clock, struct born_task *task)
{
    struct born_task *parent = task && task->parent ? find_task(clock, task->parent) : NULL;
    if (!parent)
        return;
    struct born_task *candidate = parent->has_ended ? task : parent;
    const struct owned_clock *present = clock_for_child(clock, candidate, UINT64_MAX);
    if (!candidate->has_ended && (!present || present->owner_has_ended) &&
        clock->clocks.count * clock->rings->rings.count < MOST_EVENTS)
        add_owner(clock, candidate);
}

static void cover_families(struct birth_clock *clock, const task_change_vector *changes)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    if (clock->need <= SAMPLES_PER_END || start < clock->opening.resting_until)
        return;
    uint64_t used_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    size_t known = clock->clocks.count;
    for_each (change, changes)
        if (change->kind == CHANGE_EXIT || change->kind == CHANGE_FORK)
            cover_family(clock, find_task(clock, change->tid));
    if (clock->clocks.count > known)
        duty_cycle_rest(&clock->opening, start,
                        (clock_now(CLOCK_THREAD_CPUTIME_ID) - used_before) / (clock->clocks.count - known),
                        TIME_DIVISOR);
}

static void note_end(struct birth_clock *clock, const struct task_change *change)
{
    struct born_task *task = find_task(clock, change->tid);
    if (!task || task->has_ended)
        return;
    task->has_ended = true;
    clock->ended_count++;
    clock->last_activity = change->time;
    clock->need = MIN(clock->need + SAMPLES_PER_END, MOST_NEED);
    struct owned_clock *own = find_clock(clock, task->own_clock), *inherited = find_clock(clock, task->clock);
    if (own)
        own->owner_has_ended = true;
    if (!inherited)
        return;
    inherited->living_heirs--;
    mark_stale(inherited, change->cpu);
    if (++clock->recent_ends > RECENT_ENDS) {
        clock->recent_ends /= 2;
        clock->recent_time /= 2;
    }
}

static void draw_stale_periods(const struct birth_clock *clock, struct owned_clock *owned)
{
    uint64_t shortest = choose_shortest_period(clock);
    if (shortest != owned->shortest_period) {
        owned->earlier_shortest_period = owned->shortest_period;
        owned->shortest_period = shortest;
        owned->range_changed_at = clock_now(CLOCK_MONOTONIC);
        mark_stale(owned, NONE);
    }
    for_each (event, &owned->events)
        if (event->is_stale)
            draw_period(clock, owned, event);
}

// Closes the clocks that are of no more use, and draws new periods for the others. Samples may wake the recorder early.
// Were that a time to draw, a short period would be replaced sooner than a long one, and reach too few tasks.
static void update_clocks(struct birth_clock *clock)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool draws = now >= clock->next_draw;
    if (draws)
        clock->next_draw = now + MAX(random_around(&clock->random, clock->mean_period), SHORTEST_DRAW_GAP);
    size_t kept = 0;
    for_each (owned, &clock->clocks) {
        if (owned->must_close || clock->need <= 0 || (owned->owner_has_ended && !owned->living_heirs)) {
            close_clock(owned);
            continue;
        }
        if (draws && !owned->owner_has_ended)
            draw_stale_periods(clock, owned);
        clock->clocks.items[kept++] = *owned;
    }
    clock->clocks.count = kept;
}

static void forget_ended_tasks(struct birth_clock *clock)
{
    enum { LEAST_WORTH_IT = 4096 };
    if (clock->ended_count < MAX(clock->tasks.count / 2, LEAST_WORTH_IT))
        return;
    table_keep_if(task, &clock->tasks, tid, !task->has_ended);
    clock->ended_count = 0;
}

void birth_clock_end_round(struct birth_clock *clock, const task_change_vector *changes)
{
    for_each (change, changes)
        if (change->kind == CHANGE_EXIT)
            note_end(clock, change);
    update_clocks(clock);
    cover_families(clock, changes);
    forget_ended_tasks(clock);
}

uint64_t birth_clock_patience(const struct birth_clock *clock, uint64_t now)
{
    bool is_busy = clock->need > SAMPLES_PER_END && now < clock->last_activity + BUSY_PERIODS * clock->mean_period;
    return is_busy ? clock->next_draw - MIN(now, clock->next_draw) : UINT64_MAX;
}

void birth_clock_attach_captures(const struct birth_clock *clock)
{
    for_each (owned, &clock->clocks)
        for_each (event, &owned->events)
            captures_attach(clock->captures, &clock->event.attribute, event->kernel.descriptor);
}

void birth_clock_free(struct birth_clock *clock)
{
    for_each (owned, &clock->clocks)
        close_clock(owned);
    vector_free(&clock->clocks);
    vector_free(&clock->sample);
    table_free(&clock->tasks);
    first_burst_free(&clock->first_burst);
}
