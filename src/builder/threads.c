#include "builder/threads.h"

struct thread_key thread_key_at(const struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t moment)
{
    uint32_t comm = tasks_comm_at(tasks, tid, moment);
    return (struct thread_key){pid, tid, comm, pid == tid ? comm : tasks_comm_at(tasks, pid, moment)};
}

bool thread_is_selected(const struct builder_context *context, struct thread_key key)
{
    struct short_text spare;
    return selection_has_thread(&context->options->selection, key.pid, key.tid,
                                tasks_comm_name(context->module_map->tasks, key.comm, key.tid, &spare));
}

uint32_t thread_intern(const struct builder_context *context, struct thread_key key)
{
    const struct tasks *tasks = context->module_map->tasks;
    struct profile *profile = context->profile;
    struct short_text spare;
    uint32_t name = profile_string(profile, tasks_comm_name(tasks, key.comm, key.tid, &spare));
    uint32_t process_name = key.process_comm == NONE
                                ? name
                                : profile_string(profile, tasks_comm_name(tasks, key.process_comm, key.pid, &spare));
    return table_intern(&profile->threads, (&(struct thread){key.pid, key.tid, name, process_name}));
}
