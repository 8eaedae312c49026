// What can be told of a sample without walking its stack.
#include "stacks/walk.h"

#include "base/hash.h"

const struct scene *set_scene(struct walker *walker, const struct perf_sample *sample, uint64_t moment)
{
    const struct perf_header *header = &walker->recording->header;
    const struct catalog *catalog = walker->finder.catalog;
    struct scene *scene = &walker->scene;
    size_t epoch = tasks_epoch_at(catalog->tasks, moment, scene->epoch);
    if (scene->lasts && scene->epoch == epoch && scene->pid == sample->pid && scene->event == sample->event &&
        scene->register_abi == sample->register_abi)
        return scene;
    struct address_space user = address_space_at(catalog, sample->pid, moment);
    struct address_space kernel = {.pid = KERNEL_PID, .version = tasks_space_at(catalog->tasks, KERNEL_PID, moment)};
    *scene = (struct scene){
        .pid = sample->pid,
        .event = sample->event,
        .register_abi = sample->register_abi,
        .epoch = epoch,
        .lasts = !has_timed_code(&user),
        .user = view_of(&walker->finder, user),
        .kernel = view_of(&walker->finder, kernel),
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
    glance->leaf = (struct site_query){in_kernel ? scene->kernel : scene->user, sample->ip};
    glance->callers[0] = hash.low64 ^ ((uint64_t)scene->kernel.number << 32 | scene->user.number);
    glance->callers[1] = hash.high64 ^ (sample->event << 1 | in_kernel);
    prefetch(site_bucket_of(&walker->finder, sample->ip));
    return true;
}
