#include "formats/ctf/inheritance.h"

struct latest_fork {
    uint32_t pid, comm;
};

uint32_t *find_forks(const struct tasks *tasks)
{
    uint32_t *forks = allocate_nones(tasks->comms.count);
    AUTO_FREE_TABLE TABLE(struct latest_fork) latest = {0};
    for (uint32_t i = 0; i < tasks->comms.count; i++) {
        const struct comm_interval *comm = &tasks->comms.items[i];
        if (comm->parent != NONE && comm->parent_pid != comm->pid)
            table_entry(&latest, &comm->pid)->comm = i;
        uint32_t process = table_find(&latest, &comm->pid);
        if (process == NONE)
            continue;
        // An exec begins a comm interval, and empties the address space.
        if (tasks_space_at(tasks, comm->pid, comm->start) == EMPTY_RANGE_MAP)
            latest.items[process].comm = NONE;
        forks[i] = latest.items[process].comm;
    }
    return forks;
}

void note_inherited_mappings(inherited_mappings *found, const struct tasks *tasks, const uint32_t *forks, uint32_t pid,
                             uint64_t time, const number_vector *addresses)
{
    uint32_t comm = tasks_comm_at(tasks, pid, time);
    if (comm == NONE || forks[comm] == NONE)
        return;
    const struct comm_interval *fork = &tasks->comms.items[forks[comm]];
    uint32_t space = tasks_space_at(tasks, pid, time), parents = tasks_space_at(tasks, fork->parent_pid, fork->start);
    struct range range = {0};
    for_each (address, addresses) {
        if (*address >= range.start && *address < range.end)
            continue;
        range = range_map_find(&tasks->spaces, space, *address);
        const struct mapping *mapping = range.value == NONE ? NULL : &tasks->mappings.items[range.value];
        if (!mapping || tasks->files.items[mapping->file].kind == MAPPED_ANONYMOUS)
            continue;
        // A child can get the pid of the ancestor that made the mapping.
        if (mapping->pid != pid || range_map_find(&tasks->spaces, parents, *address).value == range.value)
            table_intern(found, (&(struct inherited_mapping){forks[comm], range.value}));
    }
}
