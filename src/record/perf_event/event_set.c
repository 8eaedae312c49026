#include "record/perf_event/event_set.h"

#include "base/system.h"
#include "record/event_plan.h"

#include <errno.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A program that starts threads all the time always has new ones. By then they have inherited the events.
enum { MOST_PASSES = 12 };

struct event_part {
    struct named_event named;
    uint32_t event;
    enum event_role role;
    bool lacks_user_chain;
};

struct opening {
    struct event_set *set;
    struct backend *backend;
    const struct rings *rings;
    const struct captures *captures;
    VECTOR(struct event_part) parts;
    index_vector cpus;
    descriptor_vector descriptors, leaders; // of the last part, and of the last one that joined no group
    TABLE(uint32_t) seen;                   // threads
    const struct named_event *failed;
};

// A pair's rates lie an irrational part above and below the mean, so that neither fits a loop of a round length.
static uint64_t period_in_pair(uint64_t mean_period, enum event_role role)
{
    const double spread = M_SQRT2 / 20;
    return (uint64_t)((double)mean_period / (role == ROLE_FIRST_CLOCK ? 1 + spread : 1 - spread));
}

// Returns an event that takes no samples, and reports the same mappings, names and forks as `model`.
static struct named_event dummy_like(const struct named_event *model)
{
    struct named_event dummy = {.attribute = model->attribute, .is_for_cgroup = model->is_for_cgroup};
    struct perf_event_attr *attribute = &dummy.attribute;
    attribute->type = PERF_TYPE_SOFTWARE;
    attribute->config = PERF_COUNT_SW_DUMMY;
    attribute->config1 = attribute->config2 = attribute->branch_sample_type = 0;
    attribute->sample_type = COMMON_SAMPLE_FIELDS;
    attribute->sample_regs_user = attribute->sample_stack_user = 0;
    attribute->sample_period = attribute->precise_ip = attribute->freq = 0;
    return dummy;
}

// A clock that is switched off reports no mappings or forks, so a third event reports those.
static void add_clock_parts(struct opening *opening, struct named_event clock)
{
    vector_push(&opening->parts, (struct event_part){dummy_like(&clock), 0, ROLE_SIDE_BAND, false});
    for (enum event_role role = ROLE_FIRST_CLOCK; role <= ROLE_SECOND_CLOCK; role++) {
        struct event_part part = {clock, 0, role, false};
        part.named.attribute = attribute_for_samples_only(clock.attribute);
        part.named.attribute.freq = false;
        part.named.attribute.sample_period = period_in_pair(mean_period_of(&clock.attribute), role);
        part.named.attribute.enable_on_exec &= role == ROLE_FIRST_CLOCK;
        vector_push(&opening->parts, part);
    }
}

// Sampled code may have been mapped during the delay, or by a thread that is not sampled. So one event that is always
// on, for all threads, takes over the reports of such changes. Context switches stay with the samples.
static void add_task_changes_part(struct opening *opening)
{
    if (!opening->parts.items)
        return;
    struct named_event *first = &opening->parts.items[0].named;
    struct named_event changes = dummy_like(first);
    changes.attribute.context_switch = false;
    changes.attribute.inherit |= opening->backend->target->options->tids.count > 0;

    bool reports_switches = first->attribute.context_switch;
    first->attribute = attribute_for_samples_only(first->attribute);
    first->attribute.context_switch = reports_switches;
    for_each (part, &opening->parts)
        part->named.attribute.enable_on_exec &= !opening->backend->target->is_delayed;
    vector_push(&opening->parts, (struct event_part){changes, 0, ROLE_TASK_CHANGES, false});
}

static bool takes_samples(enum event_role role)
{
    return role != ROLE_SIDE_BAND && role != ROLE_TASK_CHANGES;
}

static int adopt_descriptor(struct opening *opening, const struct event_part *part, struct event_descriptor kernel,
                            int scope)
{
    uint64_t id = 0;
    ioctl(kernel.descriptor, PERF_EVENT_IOC_ID, &id);
    bool has_period = part->named.attribute.sample_type & PERF_SAMPLE_PERIOD;
    *table_entry(&opening->set->events, &id) =
        (struct open_event){id, kernel, part->event, (uint32_t)scope, part->role, part->lacks_user_chain, has_period};
    vector_push(&opening->backend->events[part->event].ids, id);
    if (takes_samples(part->role))
        captures_attach(opening->captures, &part->named.attribute, kernel.descriptor);
    return rings_connect(opening->rings, kernel) ? 0 : errno;
}

// Opens every part on one thread before going on to the next, so that few children inherit only some of them.
static int open_scope(struct opening *opening, int scope)
{
    int failure = 0;
    for (size_t i = 0; i < opening->parts.count && !failure; i++) {
        struct event_part *part = &opening->parts.items[i];
        if (part->role != ROLE_TASK_CHANGES && !target_samples_thread(opening->backend->target, (uint32_t)scope))
            continue;
        opening->descriptors.count = 0;
        opening->failed = &opening->backend->list.events.items[part->event];
        if (!part->named.joins_group)
            opening->leaders.count = 0;
        failure = event_open_in_group(&part->named, scope, &opening->cpus, &opening->leaders, &opening->descriptors);
        for_each (kernel, &opening->descriptors) {
            if (!part->named.joins_group)
                vector_push(&opening->leaders, *kernel);
            int refusal = adopt_descriptor(opening, part, *kernel, scope);
            failure = failure ? failure : refusal;
        }
    }
    return failure;
}

// A descendant may have ended, or may run as another user. Its time is then drawn as not sampled.
static int open_new_threads(struct opening *opening, uint32_t pid, bool is_named)
{
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", pid);
    int failure = 0;
    // The youngest threads come first, as they are the likeliest to start another and end.
    for (size_t i = threads.count; i-- > 0 && !failure;) {
        size_t known = opening->seen.count;
        if (table_intern(&opening->seen, &threads.items[i]) == known)
            failure = open_scope(opening, (int)threads.items[i]);
        if (failure == ESRCH || (!is_named && (failure == EACCES || failure == EPERM)))
            failure = 0;
    }
    return failure;
}

// A thread that is born before its parent has the events inherits none, so the threads are listed until none is new.
static int attach(struct opening *opening)
{
    const index_vector *named = &opening->backend->target->processes;
    AUTO_FREE index_vector processes = {0};
    int failure = 0;
    size_t known = SIZE_MAX;
    for (unsigned pass = 0; pass < MOST_PASSES && !failure && opening->seen.count != known; pass++) {
        known = opening->seen.count;
        processes.count = 0;
        vector_append(&processes, named->items, named->count);
        list_descendants(&processes);
        for (size_t i = 0; i < processes.count && !failure; i++)
            if (processes.items[i] != (uint32_t)getpid())
                failure = open_new_threads(opening, processes.items[i], i < named->count);
        opening->set->may_overlap |= pass > 0 && opening->seen.count != known;
    }
    return failure || opening->set->events.count ? failure : ESRCH;
}

int event_set_open(struct event_set *set, struct backend *backend, const struct rings *rings,
                   const struct captures *captures, bool pairs_clocks, const struct named_event **failed)
{
    struct opening opening = {
        .set = set, .backend = backend, .rings = rings, .captures = captures, .failed = backend->list.events.items};
    for_each (ring, &rings->rings)
        vector_push(&opening.cpus, ring->cpu);
    for (uint32_t i = 0; i < backend->list.events.count; i++) {
        struct named_event *event = &backend->list.events.items[i];
        event_adapt(event, backend->target, backend->access);
        backend->events[i].ids.count = 0;
        if (i == 0 && pairs_clocks)
            add_clock_parts(&opening, *event);
        else
            vector_push(&opening.parts, (struct event_part){*event, i, ROLE_WHOLE, false});
    }
    const struct target *target = backend->target;
    if (target->options->tids.count || target->is_delayed)
        add_task_changes_part(&opening);
    for_each (part, &opening.parts)
        if ((part->lacks_user_chain = captures_allow_deltas(captures, &part->named.attribute)))
            part->named.attribute.exclude_callchain_user = true;
    int failure = target->options->pids.count
                      ? attach(&opening)
                      : open_scope(&opening, target_is_command(target) ? target->child : target->cgroup);
    // The file describes each event as the kernel has accepted it, but its samples will have their user callchains.
    for_each (part, &opening.parts) {
        if (part->lacks_user_chain)
            part->named.attribute.exclude_callchain_user = false;
        if (part->role == ROLE_WHOLE)
            backend->list.events.items[part->event].attribute = part->named.attribute;
    }
    *failed = opening.failed;
    vector_free(&opening.parts);
    vector_free(&opening.cpus);
    vector_free(&opening.descriptors);
    vector_free(&opening.leaders);
    table_free(&opening.seen);
    return failure;
}

void event_set_switch(const struct event_set *set, bool on)
{
    for_each (event, &set->events)
        if (!on || event->role != ROLE_SECOND_CLOCK)
            ioctl(event->kernel.descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_set_follow_tasks(const struct event_set *set)
{
    for_each (event, &set->events)
        if (event->role == ROLE_TASK_CHANGES)
            ioctl(event->kernel.descriptor, PERF_EVENT_IOC_ENABLE, 0);
}

void event_set_attach_captures(const struct event_set *set, const struct backend *backend,
                               const struct captures *captures)
{
    for_each (event, &set->events)
        if (takes_samples(event->role))
            captures_attach(captures, &backend->events[event->event].attribute, event->kernel.descriptor);
}

const struct open_event *event_set_find(const struct event_set *set, uint64_t id)
{
    uint32_t entry = table_find(&set->events, &id);
    return entry == NONE ? NULL : &set->events.items[entry];
}

static bool is_paired(enum event_role role)
{
    return role == ROLE_FIRST_CLOCK || role == ROLE_SECOND_CLOCK;
}

static void close_pair(struct event_set *set, uint32_t owner, uint32_t cpu)
{
    for_each (event, &set->events) {
        if (event->owner == owner && event->kernel.cpu == cpu && is_paired(event->role)) {
            close(event->kernel.descriptor);
            event->kernel.descriptor = -1;
        }
    }
    for_each (claim, &set->claims)
        if (claim->key.cpu == cpu && claim->clock_owner == owner)
            claim->clock_owner = 0;
}

// Each pass of attaching can add a pair to a line of threads. The pairs all fire at the same age, and their interrupts
// would lengthen the code that runs there. If a thread has two pairs, the younger one's owner has inherited the older.
static bool is_duplicate_clock(struct event_set *set, struct event_claim *claim, const struct open_event *clock)
{
    if (clock->kernel.descriptor >= 0 && claim->whole_pair && clock->id > claim->whole_pair)
        close_pair(set, clock->owner, clock->kernel.cpu);
    if (clock->kernel.descriptor < 0)
        return true;
    // The second clock was opened after the first, so a thread that has it has both.
    if (clock->role == ROLE_SECOND_CLOCK)
        claim->whole_pair = clock->id;
    claim->clock_owner = claim->clock_owner ? claim->clock_owner : clock->owner;
    return claim->clock_owner != clock->owner;
}

bool event_set_is_duplicate(struct event_set *set, const struct open_event *event, uint32_t tid)
{
    if (!set->may_overlap)
        return false;
    struct event_claim *claim = table_entry(&set->claims, (&(struct claim_key){tid, event->kernel.cpu, event->event}));
    if (is_paired(event->role))
        return is_duplicate_clock(set, claim, event);
    claim->owner = claim->owner ? claim->owner : event->owner;
    return claim->owner != event->owner;
}

void event_set_forget_thread(struct event_set *set, const struct backend *backend, const struct rings *rings,
                             uint32_t tid)
{
    for (uint32_t event = 0; set->may_overlap && event < backend->list.events.count; event++) {
        for_each (ring, &rings->rings) {
            uint32_t claim = table_find(&set->claims, (&(struct claim_key){tid, ring->cpu, event}));
            if (claim != NONE)
                set->claims.items[claim] = (struct event_claim){.key = set->claims.items[claim].key};
        }
    }
}

void event_set_close(struct event_set *set)
{
    for_each (event, &set->events)
        close(event->kernel.descriptor);
    table_free(&set->events);
    table_free(&set->claims);
    set->may_overlap = false;
}
