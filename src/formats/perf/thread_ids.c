#include "formats/perf/thread_ids.h"

static void add_id(struct thread_ids *ids, struct thread_id id)
{
    table_entry(&ids->known, &id.global)->own = id.own;
    ids->differ |= id.global != id.own;
}

void thread_ids_scan(struct thread_ids *ids, const struct trace_field *common_pid, const struct perf_sample *sample)
{
    // A thread of another namespace is numbered 0, and one that has been reaped -1.
    if (common_pid && sample->tid && sample->tid != NONE)
        add_id(ids,
               (struct thread_id){(uint32_t)trace_field_number(common_pid, sample->raw, sample->tid), sample->tid});
}

void thread_ids_merge(struct thread_ids *ids, const struct thread_ids *more)
{
    for_each (id, &more->known)
        add_id(ids, *id);
}

uint32_t thread_ids_translate(const struct thread_ids *ids, uint32_t global)
{
    if (!ids->differ || !global)
        return global;
    uint32_t number = table_find(&ids->known, &global);
    return number == NONE ? NONE : ids->known.items[number].own;
}

void thread_ids_free(struct thread_ids *ids)
{
    table_free(&ids->known);
}
