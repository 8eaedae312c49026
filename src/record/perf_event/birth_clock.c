#include "record/perf_event/birth_clock.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/perf_event/random_period.h"
#include "record/plan.h"

#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The usual clock misses about one sample of each task. That matters when it is one sample in this many.
enum { SAMPLES_PER_END = 64, MOST_NEED = 4 * SAMPLES_PER_END };

// A task that has taken this many samples is not short, and would pay for both clocks all its life.
enum { MOST_BIRTH_SAMPLES = 512, MOST_USUAL_SAMPLES = 128 };

// No age below the shortest period is sampled, so that period is at most this part of the mean task.
enum { PERIODS_PER_TASK = 100 };

enum { MOST_OWNERS = 64, RECENT_ENDS = 64, SAMPLES_PER_RING = 64, BUSY_PERIODS = 100 };

// A kernel before 6.12 cannot put an inherited event's count into its samples.
static bool samples_can_hold_age(struct perf_event_attr attribute)
{
    attribute.sample_type |= PERF_SAMPLE_READ;
    attribute.disabled = true;
    int descriptor = open_perf_event(&attribute, 0, -1, 0);
    return descriptor >= 0 && close(descriptor) == 0;
}

bool birth_clock_init(struct birth_clock *clock, const struct backend *backend, const struct rings *rings)
{
    const struct named_event *usual = backend->list.events.items;
    *clock = (struct birth_clock){
        .event = *usual,
        .rings = rings,
        .mean_period = mean_period_of(&usual->attribute),
        .file_id = backend->events[0].ids.items[0],
        .random = random_seeded(clock_now(CLOCK_MONOTONIC)),
    };
    // The kernel throttles an event that samples faster than this.
    uint64_t most_rate = (uint64_t)MAX(read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", 0), 1);
    while (((uint64_t)SHORTEST_PERIOD << clock->lowest_level) * most_rate < NANOSECONDS_PER_SECOND)
        clock->lowest_level++;
    if (!usual->attribute.inherit || (uint64_t)SHORTEST_PERIOD << clock->lowest_level > clock->mean_period / 2)
        return false;
    struct perf_event_attr *attribute = &clock->event.attribute;
    *attribute = attribute_for_samples_only(*attribute);
    attribute->freq = attribute->enable_on_exec = false;
    attribute->sample_period = clock->mean_period;
    // Samples come in bursts, which the ring must hold.
    if (backend->options->call_graph == GRAPH_AUTO)
        attribute->sample_stack_user = (uint32_t)MIN(attribute->sample_stack_user, rings->size / SAMPLES_PER_RING);
    attribute->sample_type |= samples_can_hold_age(*attribute) ? PERF_SAMPLE_READ : 0;
    return true;
}

static struct born_task *find_task(struct birth_clock *clock, uint32_t tid)
{
    uint32_t entry = table_find(&clock->tasks, &tid);
    return entry == NONE ? NULL : &clock->tasks.items[entry];
}

static uint32_t owner_of(const struct birth_clock *clock, const struct born_task *task)
{
    return task && task->generation == clock->generation ? task->owner : 0;
}

// An owner's own clock starts afresh at each change of period, so only its descendants are sampled by it.
static bool is_heir(const struct birth_clock *clock, const struct born_task *task)
{
    return owner_of(clock, task) && task->owner != task->tid;
}

void birth_clock_note_births(struct birth_clock *clock, const task_change_vector *changes)
{
    for_each (change, changes) {
        if (change->kind != CHANGE_FORK)
            continue;
        const struct born_task *parent = table_entry(&clock->tasks, &change->parent.tid);
        struct born_task child = {
            .tid = change->tid,
            .parent = parent->tid,
            .owner = change->time > clock->opened_at || parent->owner != parent->tid ? owner_of(clock, parent) : 0,
            .generation = clock->generation,
        };
        *table_entry(&clock->tasks, &change->tid) = child;
    }
}

bool birth_clock_replaces(struct birth_clock *clock, uint32_t tid)
{
    clock->need = MAX(clock->need - 1, -MOST_NEED);
    struct born_task *task = clock->events.count ? find_task(clock, tid) : NULL;
    if (!is_heir(clock, task))
        return false;
    clock->must_close |= ++task->usual_samples > MOST_USUAL_SAMPLES;
    return true;
}

bool birth_clock_convert(struct birth_clock *clock, const struct record *record, struct record *kept)
{
    struct cursor body = record->body;
    struct common_sample_fields head;
    memcpy(&head, read_bytes(&body, sizeof head).data, sizeof head);
    struct born_task *task = table_entry(&clock->tasks, &head.tid);
    if (owner_of(clock, task) == task->tid)
        return false;
    clock->must_close |= ++task->birth_samples > MOST_BIRTH_SAMPLES;
    if (!is_heir(clock, task))
        return false;
    // Counting misses the samples that fell in the kernel, for a user who may not see those.
    uint64_t number = task->birth_samples;
    if (clock->event.attribute.sample_type & PERF_SAMPLE_READ)
        number = (read_u64(&body) + head.period / 4) / head.period;
    double weight = random_period_weight(clock->mean_period, head.period, MAX(number, 1));
    clock->recent_time += weight;
    clock->owed += weight;
    if (clock->owed < (double)clock->mean_period / 2)
        return false;
    clock->owed -= (double)clock->mean_period;

    head.id = clock->file_id;
    head.period = clock->mean_period;
    clock->sample.count = 0;
    size_t start = begin_record(&clock->sample, record->type, record->misc);
    put_bytes(&clock->sample, &head, sizeof head);
    put_bytes(&clock->sample, body.next, cursor_left(&body));
    end_record(&clock->sample, start);
    *kept = *record;
    kept->body = cursor_at(bytes_of(&clock->sample), RECORD_HEADER_SIZE, false);
    return true;
}

// Longer tasks allow a longer shortest period, which costs fewer interrupts.
static unsigned choose_level(const struct birth_clock *clock)
{
    double most = MIN(clock->recent_time / (clock->recent_ends + 1) / PERIODS_PER_TASK, (double)clock->mean_period / 2);
    unsigned level = clock->lowest_level;
    while (level + 1 < PERIOD_LEVELS && (double)((uint64_t)SHORTEST_PERIOD << (level + 1)) <= most)
        level++;
    return level;
}

// Steps of the golden ratio cover the range more evenly than independent draws.
static void draw_period(const struct birth_clock *clock, struct birth_event *event)
{
    event->fraction = fmod(event->fraction + (sqrt(5) - 1) / 2, 1);
    event->is_used = false;
    uint64_t period = random_period_at(clock->mean_period, choose_level(clock), event->fraction);
    ioctl(event->kernel.descriptor, PERF_EVENT_IOC_PERIOD, &period);
}

// The kernel swaps the events of a parent and a child that has all the same ones. An owner would lose its own that way,
// and with them the period that we can change. An event that is not inherited prevents it.
static void anchor_events(struct birth_clock *clock, uint32_t tid)
{
    struct perf_event_attr attribute = {.type = PERF_TYPE_SOFTWARE,
                                        .size = sizeof attribute,
                                        .config = PERF_COUNT_SW_DUMMY,
                                        .disabled = true,
                                        .exclude_kernel = true,
                                        .exclude_hv = true};
    int descriptor = open_perf_event(&attribute, (int)tid, -1, 0);
    if (descriptor >= 0)
        vector_push(&clock->anchors, (struct event_descriptor){descriptor, NONE});
}

static void add_owner(struct birth_clock *clock, uint32_t tid)
{
    index_vector cpus = {0};
    descriptor_vector opened = {0};
    for_each (ring, &clock->rings->rings)
        vector_push(&cpus, ring->cpu);
    anchor_events(clock, tid);
    if (event_open(&clock->event, (int)tid, &cpus, &opened) == 0) {
        for_each (kernel, &opened) {
            vector_push(&clock->events, (struct birth_event){*kernel, tid, random_fraction(&clock->random), false});
            rings_connect(clock->rings, *kernel);
            draw_period(clock, vector_last(&clock->events));
        }
        switch_events(&opened, true);
        opened.count = 0;
        struct born_task *task = table_entry(&clock->tasks, &tid);
        *task = (struct born_task){.tid = tid, .parent = task->parent, .owner = tid, .generation = clock->generation};
        clock->opened_at = clock_now(CLOCK_MONOTONIC);
    }
    close_events(&opened);
    vector_free(&cpus);
}

// Gives a birth clock to the nearest ancestor that lives, unless it has one.
static void cover_family(struct birth_clock *clock, const struct born_task *task)
{
    enum { MOST_ANCESTORS = 64 };
    for (unsigned i = 0; task && task->has_ended && i < MOST_ANCESTORS; i++)
        task = task->parent ? find_task(clock, task->parent) : NULL;
    if (task && !task->has_ended && !owner_of(clock, task) && clock->anchors.count < MOST_OWNERS)
        add_owner(clock, task->tid);
}

static void close_generation(struct birth_clock *clock)
{
    for_each (event, &clock->events)
        close(event->kernel.descriptor);
    clock->events.count = 0;
    close_events(&clock->anchors);
    clock->generation++;
    clock->must_close = false;
}

static void note_end(struct birth_clock *clock, const struct task_change *change)
{
    struct born_task *task = find_task(clock, change->tid);
    if (!task)
        return;
    task->has_ended = true;
    clock->ended_count++;
    clock->need = MIN(clock->need + SAMPLES_PER_END, MOST_NEED);
    // The period of an owner that has ended can no longer change.
    clock->must_close |= owner_of(clock, task) == task->tid;
    if (!is_heir(clock, task))
        return;
    clock->last_end = change->time;
    if (++clock->recent_ends > RECENT_ENDS) {
        clock->recent_ends /= 2;
        clock->recent_time /= 2;
    }
    for_each (event, &clock->events)
        event->is_used |= event->owner == task->owner && event->kernel.cpu == change->cpu;
}

static void forget_ended_tasks(struct birth_clock *clock)
{
    enum { LEAST_WORTH_IT = 4096 };
    if (clock->ended_count < MAX(clock->tasks.count / 2, LEAST_WORTH_IT))
        return;
    __typeof__(clock->tasks) living = {0};
    for_each (task, &clock->tasks)
        if (!task->has_ended)
            *table_entry(&living, &task->tid) = *task;
    table_free(&clock->tasks);
    clock->tasks = living;
    clock->ended_count = 0;
}

void birth_clock_end_round(struct birth_clock *clock, const task_change_vector *changes)
{
    for_each (change, changes)
        if (change->kind == CHANGE_EXIT)
            note_end(clock, change);
    if (clock->anchors.count && (clock->must_close || clock->need <= 0))
        close_generation(clock);
    bool has_ends = false;
    for_each (change, changes) {
        has_ends |= change->kind == CHANGE_EXIT;
        if (change->kind == CHANGE_EXIT && clock->need > SAMPLES_PER_END)
            cover_family(clock, find_task(clock, change->tid));
    }
    // Tasks also run on CPUs where none of them ends.
    if (has_ends && clock->events.count)
        clock->events.items[clock->next_unused++ % clock->events.count].is_used = true;
    for_each (event, &clock->events)
        if (event->is_used)
            draw_period(clock, event);
    forget_ended_tasks(clock);
}

bool birth_clock_is_busy(const struct birth_clock *clock, uint64_t now)
{
    return clock->events.count && now < MAX(clock->last_end, clock->opened_at) + BUSY_PERIODS * clock->mean_period;
}

void birth_clock_free(struct birth_clock *clock)
{
    close_generation(clock);
    vector_free(&clock->events);
    vector_free(&clock->sample);
    table_free(&clock->tasks);
}
