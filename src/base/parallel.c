#include "base/parallel.h"

#include <sched.h>
#include <unistd.h>

struct loop {
    void (*work)(void *context, size_t index, unsigned worker);
    void *context;
    size_t count;
    atomic_size_t next;
};

struct worker {
    struct loop *loop;
    unsigned number;
    pthread_t thread;
};

unsigned available_cores(void)
{
    cpu_set_t cores;
    long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)MIN(MAX(count, 1), MAX_JOBS);
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct loop *loop = worker->loop;
    for (size_t index; (index = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->work(loop->context, index, worker->number);
    return NULL;
}

void parallel_for(unsigned jobs, size_t count, void (*work)(void *context, size_t index, unsigned worker),
                  void *context)
{
    struct loop loop = {.work = work, .context = context, .count = count};
    struct worker workers[MAX_JOBS] = {{.loop = &loop}};
    unsigned started = 1;
    for (; started < MIN(jobs, MAX_JOBS) && started < count; started++) {
        workers[started] = (struct worker){.loop = &loop, .number = started};
        if (pthread_create(&workers[started].thread, NULL, run_worker, &workers[started]) != 0)
            break;
    }
    run_worker(&workers[0]);
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
}
