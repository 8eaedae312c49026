#include "record/counter_attach.h"

#include "base/clock.h"
#include "base/system.h"
#include "base/table.h"
#include "record/kernel_events.h"

#include <errno.h>
#include <unistd.h>

// The rounds end when both limits are passed. The first can be slow, as the kernel then patches its own code.
#define TIME_LIMIT (NANOSECONDS_PER_SECOND / 2)
enum { ROUND_LIMIT = 8 };

struct attached_thread {
    uint32_t tid, pid;
    enum { THREAD_NEW, THREAD_ATTACHED, THREAD_SKIPPED } state;
    int clock; // while attached: an inherited task-clock, opened before the counters
};

struct attachment {
    struct attach_callbacks callbacks;
    TABLE(uint32_t) processes; // those that were asked for come first
    size_t asked_count;
    TABLE(struct attached_thread) threads;
    struct attach_result result;
};

// A thread that has not run since it was attached has started no other.
static bool is_idle(const struct attached_thread *thread)
{
    uint64_t time;
    return thread->state == THREAD_ATTACHED && read(thread->clock, &time, sizeof time) == sizeof time && !time;
}

// Returns whether any thread is new.
static bool find_threads(struct attachment *attachment)
{
    size_t known = attachment->threads.count;
    AUTO_FREE index_vector threads = {0}, children = {0};
    for (size_t i = 0; i < attachment->processes.count; i++) {
        uint32_t pid = attachment->processes.items[i];
        threads.count = children.count = 0;
        list_numbered(&threads, "/proc/%u/task", pid);
        for_each (tid, &threads) {
            struct attached_thread *thread = table_entry(&attachment->threads, tid);
            thread->pid = pid;
            // The first thread adopts the children of a thread that exits.
            if (*tid == pid || !is_idle(thread))
                list_children(&children, pid, *tid);
        }
        for_each (child, &children)
            if (*child != (uint32_t)getpid())
                table_intern(&attachment->processes, child);
    }
    return attachment->threads.count > known;
}

static void detach_active_threads(struct attachment *attachment)
{
    for_each (thread, &attachment->threads) {
        if (thread->state != THREAD_ATTACHED || is_idle(thread))
            continue;
        attachment->callbacks.close(attachment->callbacks.context, thread->tid);
        close(thread->clock);
        thread->state = THREAD_NEW;
    }
}

static int attach_thread(const struct attachment *attachment, struct attached_thread *thread)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof clock,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .inherit = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    if ((thread->clock = open_perf_event(&clock, (int)thread->tid, -1, 0)) < 0)
        return errno;
    int failure = attachment->callbacks.open(attachment->callbacks.context, thread->tid);
    if (failure)
        close(thread->clock);
    return failure;
}

// The newest threads come first, because they are the likeliest to start others.
static void attach_new_threads(struct attachment *attachment)
{
    for (size_t i = attachment->threads.count; i-- > 0 && !attachment->result.failure;) {
        struct attached_thread *thread = &attachment->threads.items[i];
        if (thread->state != THREAD_NEW)
            continue;
        int failure = attach_thread(attachment, thread);
        thread->state = failure ? THREAD_SKIPPED : THREAD_ATTACHED;
        if (!failure || failure == ESRCH)
            continue;
        bool is_descendant = table_find(&attachment->processes, &thread->pid) >= attachment->asked_count;
        if (!is_descendant || (failure != EACCES && failure != EPERM))
            attachment->result.failure = failure;
        else if (process_is_alive(thread->pid))
            attachment->result.refused_pid = thread->pid;
    }
}

struct attach_result counter_attach(const index_vector *processes, struct attach_callbacks callbacks)
{
    struct attachment attachment = {.callbacks = callbacks};
    for_each (pid, processes)
        table_intern(&attachment.processes, pid);
    attachment.asked_count = attachment.processes.count;
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + TIME_LIMIT;
    // Listing comes before detaching, so the ancestor of any listed thread that has inherited counters shows as active.
    for (unsigned round = 0; !attachment.result.failure && find_threads(&attachment); round++) {
        if (round >= ROUND_LIMIT && clock_now(CLOCK_MONOTONIC) > deadline) {
            attachment.result.is_incomplete = true;
            break;
        }
        detach_active_threads(&attachment);
        attach_new_threads(&attachment);
    }
    bool any = false;
    for_each (thread, &attachment.threads) {
        if (thread->state == THREAD_ATTACHED) {
            close(thread->clock);
            any = true;
        }
    }
    if (!any && !attachment.result.failure)
        attachment.result.failure = ESRCH;
    table_free(&attachment.processes);
    table_free(&attachment.threads);
    return attachment.result;
}
