// What can be told of a sample without walking its stack.
#include "unwind/walk.h"

#include "base/hash.h"

const struct scene *set_scene(struct walker *walker, const struct perf_sample *sample, uint64_t moment)
{
    const struct perf_header *header = &walker->recording->header;
    const struct module_map *module_map = walker->resolver.module_map;
    struct scene *scene = &walker->scene;
    size_t epoch = tasks_epoch_at(module_map->tasks, moment, scene->epoch);
    if (scene->lasts && scene->epoch == epoch && scene->pid == sample->pid && scene->event == sample->event &&
        scene->register_abi == sample->register_abi)
        return scene;
    struct address_space user = address_space_at(module_map, sample->pid, moment);
    struct address_space kernel = {.pid = KERNEL_PID, .version = tasks_space_at(module_map->tasks, KERNEL_PID, moment)};
    *scene = (struct scene){
        .pid = sample->pid,
        .event = sample->event,
        .register_abi = sample->register_abi,
        .epoch = epoch,
        .lasts = !has_timed_code(&user),
        .user = resolver_view(&walker->resolver, user),
        .kernel = resolver_view(&walker->resolver, kernel),
        .architecture = architecture_of(header->architecture, header->events.items[sample->event].user_registers,
                                        sample->register_abi == PERF_SAMPLE_REGS_ABI_32),
    };
    return scene;
}

bool walker_glance(struct walker *walker, const struct perf_sample *sample, uint64_t moment, struct glance *glance)
{
    const struct recording *recording = walker->recording;
    const uint64_t other_sources = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK;
    bool in_kernel = sample->mode == PERF_RECORD_MISC_KERNEL;
    struct cursor chain = sample->callchain;
    uint64_t context = read_u64(&chain), leaf = read_u64(&chain);
    if (recording->header.events.items[sample->event].sample_type & other_sources || recording->deferred.count ||
        walker->checks_leaves || !sample->ip || !leaf || is_marker(leaf) || sample->mode > PERF_RECORD_MISC_USER ||
        context != (uint64_t)(in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER))
        return false;
    const struct scene *scene = set_scene(walker, sample, moment);
    XXH128_hash_t hash = XXH3_128bits(chain.next, cursor_left(&chain));
    glance->leaf = (struct location_query){in_kernel ? scene->kernel : scene->user, sample->ip};
    glance->callers[0] = hash.low64 ^ ((uint64_t)scene->kernel.number << 32 | scene->user.number);
    glance->callers[1] = hash.high64 ^ (sample->event << 1 | in_kernel);
    prefetch(resolver_bucket(&walker->resolver, sample->ip));
    return true;
}
