#include "record/trace/probe_set.h"

#include "base/clock.h"

#include <errno.h>

struct mapped_code {
    uint64_t start, end, offset;
    struct probed_file *file;
};

typedef VECTOR(struct mapped_code) mapped_code_vector;

static void list_code(struct probe_set *set, uint32_t pid, mapped_code_vector *code)
{
    uint32_t tid = living_thread(pid);
    AUTO_FREE char *maps = read_text_file("/proc/%u/maps", tid);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct listed_mapping mapping = parse_mapping(line);
        struct probed_file *file =
            mapping.is_executable && mapping.inode ? probe_plan_file(set->plan, tid, &mapping) : NULL;
        if (file && file->elf)
            vector_push(code, (struct mapped_code){mapping.start, mapping.end, mapping.offset, file});
    }
}

static uint64_t cookie_of(const struct planned_probe *probe, size_t number)
{
    bool is_gate = probe->role >= SEES_LOAD && probe->role <= SEES_EXEC;
    int flags = (probe->is_go ? PROBE_GO : 0) | (is_gate ? PROBE_HOLDS : 0) |
                (probe->may_tail_call ? PROBE_WATCHES_RETURN : 0) | (probe->movable_exits ? PROBE_LISTS_CALLERS : 0);
    return (union probe_cookie){
        .probe = (uint32_t)number, .frame_offset = (int16_t)probe->site.frame_offset, .flags = (uint16_t)flags}
        .whole;
}

// Groups that go together must end at one time, or calls would lose their exits.
static void close_group(struct probe_set *set, struct probe_group *group, uint64_t time)
{
    group->until = MIN(group->until, time);
    uprobes_close(&set->closer, &group->descriptors);
}

int probe_set_place(struct probe_set *set, uint32_t pid, struct probed_file *file, const struct planned_probe *probes,
                    size_t count)
{
    if (!count)
        return 0;
    uint32_t number = (uint32_t)set->groups.count;
    AUTO_FREE struct uprobe *uprobes = allocate(count, sizeof *uprobes);
    for (size_t i = 0; i < count; i++) {
        uprobes[i] = (struct uprobe){uprobe_offset_of(file->elf, probes[i].site.address),
                                     cookie_of(&probes[i], set->probes.count)};
        vector_push(&set->probes, (struct placed_probe){probes[i], number});
    }
    struct probe_group group = {pid, probes->function, file, .until = UINT64_MAX};
    int failure =
        probe_program_attach(set->program, (struct uprobe_batch){pid, file->descriptor, uprobes, .count = count},
                             probes->role == SEES_ENTRY || probes->role == SEES_BOTH, &group.descriptors);
    group.since = clock_now(CLOCK_MONOTONIC);
    if (failure)
        close_group(set, &group, group.since);
    vector_push(&set->groups, group);
    vector_push(&table_entry(&set->processes, &pid)->groups, number);
    return failure;
}

static bool has_group(const struct probe_set *set, const struct probed_process *process, const struct probed_file *file,
                      const planned_vector *planned)
{
    for_each (number, &process->groups) {
        const struct probe_group *group = &set->groups.items[*number];
        if (group->file == file && group->origin == planned)
            return true;
    }
    return false;
}

static void warn_of_failure(struct probe_set *set, const struct probed_file *file, uint32_t function, int failure)
{
    const struct probe_plan *plan = set->plan;
    const char *remedy = failure == EMFILE                       ? ". Raise `ulimit -n`, or trace fewer functions"
                         : failure == EACCES || failure == EPERM ? ". Uprobes need root"
                                                                 : "";
    // The kernel has an errno of its own for an instruction that it cannot probe.
    enum { ENOTSUPP = 524 };
    plan->logger->warning("%s in %s is not traced: %s%s",
                          string_at(&plan->strings, plan->functions.items[function].key.name), base_name(file->path),
                          failure == ENOTSUPP ? "the kernel cannot probe its first instruction" : strerror(failure),
                          remedy);
    set->has_failed = true;
}

// The exits come first, so that each call that is seen to begin is seen to end. Returns 0 or an errno.
static int place_movable(struct probe_set *set, uint32_t pid, struct probed_file *file,
                         const struct planned_probe *entry)
{
    uint32_t exit_group = (uint32_t)set->groups.count;
    int failure = probe_set_place(set, pid, file, entry + 1, entry->movable_exits);
    failure = failure ? failure : probe_set_place(set, pid, file, entry, 1);
    struct probe_group *last = vector_last(&set->groups), *exits = &set->groups.items[exit_group];
    exits->since = last->since;
    last->exits = entry + 1;
    last->exit_group = exit_group;
    if (failure)
        close_group(set, exits, 0);
    return failure;
}

// Places a file's list in a process that lacks it, function by function. Returns whether any is new.
static bool place_list(struct probe_set *set, uint32_t pid, struct probed_file *file, const planned_vector *planned)
{
    if (has_group(set, table_entry(&set->processes, &pid), file, planned))
        return false;
    bool is_new = false;
    for (size_t first = 0, end = 0; first < planned->count; first = end) {
        const struct planned_probe *probes = &planned->items[first];
        uint32_t function = probes->function;
        for (end++; end < planned->count && (function == NONE || planned->items[end].role == SEES_EXIT);)
            end++;
        if (function != NONE && set->plan->functions.items[function].is_stopped)
            continue;
        int failure = probes->movable_exits ? place_movable(set, pid, file, probes)
                                            : probe_set_place(set, pid, file, probes, end - first);
        vector_last(&set->groups)->origin = planned;
        is_new |= !failure;
        if (failure && failure != ESRCH && function != NONE)
            warn_of_failure(set, file, function, failure);
    }
    return is_new;
}

static bool is_mapped(const mapped_code_vector *code, const struct probed_file *file)
{
    for_each (mapped, code)
        if (mapped->file == file)
            return true;
    return false;
}

// A file that is no longer mapped may be overwritten and mapped again, and then our offsets would be wrong.
static void remove_unmapped(struct probe_set *set, struct probed_process *process, const mapped_code_vector *code)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    for_each (number, &process->groups)
        if (!is_mapped(code, set->groups.items[*number].file))
            close_group(set, &set->groups.items[*number], now);
    vector_keep_if(number, &process->groups, is_mapped(code, set->groups.items[*number].file));
}

bool probe_set_update(struct probe_set *set, uint32_t pid)
{
    AUTO_FREE mapped_code_vector code = {0};
    list_code(set, pid, &code);
    // A process that is ending has no mappings, but its last reports are still to count.
    if (!code.count)
        return false;
    remove_unmapped(set, table_entry(&set->processes, &pid), &code);
    bool is_new = false, has_functions = false, has_loader_gate = false;
    for_each (mapped, &code) {
        place_list(set, pid, mapped->file, &mapped->file->gates);
        probe_plan_find_functions(set->plan, mapped->file);
        has_functions |= mapped->file->probes.count > 0;
        has_loader_gate |= mapped->file->is_loader;
    }
    for (size_t i = 0; i < code.count && has_functions; i++)
        place_list(set, pid, code.items[i].file, &code.items[i].file->catches);
    for_each (mapped, &code)
        is_new |= place_list(set, pid, mapped->file, &mapped->file->probes);
    table_entry(&set->processes, &pid)->has_loader_gate = has_loader_gate;
    return is_new;
}

void probe_set_place_gates(struct probe_set *set, uint32_t pid)
{
    AUTO_FREE mapped_code_vector code = {0};
    list_code(set, pid, &code);
    for_each (mapped, &code)
        place_list(set, pid, mapped->file, &mapped->file->gates);
}

struct probed_file *probe_set_locate(struct probe_set *set, uint32_t pid, uint64_t *address)
{
    AUTO_FREE mapped_code_vector code = {0};
    list_code(set, pid, &code);
    for_each (mapped, &code)
        if (*address >= mapped->start && *address < mapped->end &&
            binary_address_of(&mapped->file->binary, *address - mapped->start + mapped->offset, address))
            return mapped->file;
    return NULL;
}

bool probe_set_watch_return(struct probe_set *set, uint32_t entry, uint64_t address)
{
    struct placed_probe called = set->probes.items[entry];
    uint32_t pid = set->groups.items[called.group].pid;
    struct probed_file *file = probe_set_locate(set, pid, &address);
    if (!file)
        return false;
    struct planned_probe watch = {called.planned.function, SEES_RETURN,
                                  probe_site_after_call(set->plan->decoder, &file->binary, address),
                                  .is_go = called.planned.is_go};
    // Several threads may have asked at once.
    for_each (number, &table_entry(&set->processes, &pid)->groups) {
        const struct probe_group *group = &set->groups.items[*number];
        if (group->file == file && group->function == watch.function && group->return_address == address)
            return probe_group_is_open(group);
    }
    if (!watch.site.address)
        return false;
    int failure = probe_set_place(set, pid, file, &watch, 1);
    vector_last(&set->groups)->return_address = address;
    return !failure;
}

static struct probe_group *group_of(const struct probe_set *set, uint32_t probe)
{
    return &set->groups.items[set->probes.items[probe].group];
}

// Returns the file of the function whose address a process has in a slot, and that file's own address for it; or NULL.
static struct probed_file *read_slot(struct probe_set *set, uint32_t pid, uint64_t slot, uint64_t *address)
{
    AUTO_FREE byte_buffer memory = {0};
    read_process_memory(&memory, living_thread(pid), slot, sizeof *address);
    if (memory.count != sizeof *address)
        return NULL;
    memcpy(address, memory.items, sizeof *address);
    return probe_set_locate(set, pid, address);
}

bool probe_set_plan_in_caller(struct probe_set *set, uint32_t entry, uint64_t address, struct caller_probe *caller)
{
    const struct planned_probe *called = &set->probes.items[entry].planned;
    const struct probe_group *group = group_of(set, entry);
    uint64_t in_file = address;
    struct probed_file *file = probe_set_locate(set, group->pid, &in_file);
    struct fixed_call call;
    if (!file || !fixed_call_find(set->plan->decoder, &file->binary, in_file, &call))
        return false;
    *caller = (struct caller_probe){file, {called->function, SEES_OWN_RETURN, call.site, .is_go = called->is_go}};
    if (call.slot)
        file = read_slot(set, group->pid, call.slot + (address - in_file), &call.target);
    return file == group->file && call.target == called->start;
}

uint32_t probe_set_place_in_caller(struct probe_set *set, uint32_t entry, const struct caller_probe *caller)
{
    int failure = probe_set_place(set, group_of(set, entry)->pid, caller->file, &caller->planned, 1);
    return failure ? NONE : (uint32_t)set->groups.count - 1;
}

void probe_set_remove_exits(struct probe_set *set, uint32_t entry)
{
    probe_set_remove_group(set, group_of(set, entry)->exit_group);
}

void probe_set_restore_exits(struct probe_set *set, uint32_t entry)
{
    struct probe_group called = *group_of(set, entry);
    group_of(set, entry)->exit_group = (uint32_t)set->groups.count;
    int failure =
        probe_set_place(set, called.pid, called.file, called.exits, set->probes.items[entry].planned.movable_exits);
    if (failure)
        probe_set_remove_group(set, set->probes.items[entry].group);
    if (failure && failure != ESRCH)
        warn_of_failure(set, called.file, called.function, failure);
}

void probe_set_remove_group(struct probe_set *set, uint32_t group)
{
    close_group(set, &set->groups.items[group], clock_now(CLOCK_MONOTONIC));
}

void probe_set_remove_function(struct probe_set *set, uint32_t function)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    for_each (group, &set->groups)
        if (group->function == function)
            close_group(set, group, now);
}

void probe_set_remove_process(struct probe_set *set, struct probed_process *process)
{
    remove_unmapped(set, process, &(mapped_code_vector){0});
    vector_free(&process->groups);
    process->has_loader_gate = false;
}

void probe_set_free(struct probe_set *set)
{
    for_each (process, &set->processes)
        probe_set_remove_process(set, process);
    uprobe_closer_finish(&set->closer);
    vector_free(&set->probes);
    vector_free(&set->groups);
    table_free(&set->processes);
}
