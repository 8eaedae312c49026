#include "runtime/v8/threads.h"

#include "base/clock.h"
#include "base/system.h"

struct v8_thread *v8_sampled_thread(struct v8_threads *threads)
{
    struct v8_thread_entry *entry = table_entry(&threads->entries, &threads->process->sample_tid);
    if (!entry->thread) {
        struct v8_thread *thread = entry->thread = allocate(1, sizeof *thread);
        *thread = (struct v8_thread){
            .collector = {.heap = threads->heap, .process = threads->process},
            .functions = {.heap = threads->heap, .process = threads->process, .collector = &thread->collector},
            .bytecodes = {.functions = &thread->functions},
            .codes = {.bytecodes = &thread->bytecodes},
        };
    }
    return entry->thread;
}

static void free_thread(struct v8_thread *thread)
{
    v8_codes_clear(&thread->codes);
    v8_bytecodes_clear(&thread->bytecodes);
    v8_functions_clear(&thread->functions);
    v8_collector_clear(&thread->collector);
    table_free(&thread->shapes);
    free(thread);
}

// A thread stays for one more sweep after its end, by when its last samples have been unwound.
static void sweep(struct v8_threads *threads)
{
    for_each (entry, &threads->entries) {
        if (entry->thread->has_ended) {
            free_thread(entry->thread);
            entry->thread = NULL;
        } else {
            entry->thread->has_ended = !thread_exists(threads->process->pid, entry->tid);
        }
    }
    table_keep_if(entry, &threads->entries, tid, entry->thread);
}

void v8_threads_begin_round(struct v8_threads *threads, uint64_t now)
{
    if (now - threads->last_sweep > NANOSECONDS_PER_SECOND) {
        sweep(threads);
        threads->last_sweep = now;
    }
    size_t entries = 0, lines = 0;
    for_each (entry, &threads->entries) {
        struct v8_thread *thread = entry->thread;
        v8_collector_poll(&thread->collector);
        entries += thread->codes.sites.count + thread->codes.frames.count + thread->bytecodes.proven.count +
                   thread->bytecodes.sites.count + thread->functions.functions.count + thread->shapes.count;
        lines += thread->functions.line_count;
    }
    if (entries > V8_MOST_ENTRIES || lines > V8_MOST_LINES)
        v8_threads_free(threads);
}

void v8_threads_free(struct v8_threads *threads)
{
    for_each (entry, &threads->entries)
        free_thread(entry->thread);
    table_free(&threads->entries);
}
