#include "base/parallel.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

struct loop {
    void (*work)(void *context, size_t index, unsigned worker);
    void *context;
    size_t count;
    atomic_size_t next;
    cpu_set_t cores; // that the caller may use; none if unknown
};

struct parallel_thread {
    struct loop *loop;
    unsigned number;
    pthread_t thread;
};

static size_t threads_that_fit(void)
{
    enum { SPACE_PER_THREAD = 256 << 20 }; // its stack and malloc's arena take a quarter of this before any work
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 ? (size_t)MIN(limit.rlim_cur / SPACE_PER_THREAD, MAX_JOBS) : MAX_JOBS;
}

unsigned default_jobs(void)
{
    cpu_set_t cores;
    long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)MAX(MIN(count, (long)threads_that_fit()), 1);
}

static void *run_worker(void *argument)
{
    struct parallel_thread *worker = argument;
    struct loop *loop = worker->loop;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index, worker->number);
    return NULL;
}

static void *start_worker(void *argument)
{
    struct parallel_thread *worker = argument;
    sched_setaffinity(0, sizeof worker->loop->cores, &worker->loop->cores);
    return run_worker(worker);
}

// The kernel often queues a new thread behind its busy creator, for milliseconds, while another core idles.
static bool start_elsewhere(struct parallel_thread *worker)
{
    cpu_set_t others = worker->loop->cores;
    CPU_CLR((size_t)sched_getcpu(), &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool started = CPU_COUNT(&others) && pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0 &&
                   pthread_create(&worker->thread, &attributes, start_worker, worker) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void parallel_for(unsigned jobs, size_t count, void (*work)(void *context, size_t index, unsigned worker),
                  void *context)
{
    struct loop loop = {.work = work, .context = context, .count = count};
    struct parallel_thread workers[MAX_JOBS] = {{.loop = &loop}};
    unsigned started = 1;
    if (jobs > 1 && count > 1)
        sched_getaffinity(0, sizeof loop.cores, &loop.cores);
    for (; started < MIN(jobs, MAX_JOBS) && started < count; started++) {
        workers[started] = (struct parallel_thread){.loop = &loop, .number = started};
        struct parallel_thread *worker = &workers[started];
        if (!start_elsewhere(worker) && pthread_create(&worker->thread, NULL, run_worker, worker) != 0)
            break;
    }
    run_worker(&workers[0]);
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}

void ordered_section_begin(struct ordered_section *section, size_t index)
{
    pthread_mutex_lock(&section->lock);
    while (section->next != index)
        pthread_cond_wait(&section->advanced, &section->lock);
    pthread_mutex_unlock(&section->lock);
}

void ordered_section_end(struct ordered_section *section)
{
    pthread_mutex_lock(&section->lock);
    section->next++;
    pthread_mutex_unlock(&section->lock);
    pthread_cond_broadcast(&section->advanced);
}
