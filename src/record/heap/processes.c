#include "record/heap/processes.h"

#include "base/clock.h"
#include "base/system.h"

#include <stdio.h>
#include <unistd.h>

// Looking takes about a hundredth of the recorder's time, however many processes there are.
#define SHORTEST_INTERVAL (5 * NANOSECONDS_PER_MILLISECOND)
#define INTERVAL_PER_PROCESS NANOSECONDS_PER_MILLISECOND

static struct heap_process *process_of(struct heap_processes *processes, uint32_t pid, uint64_t time)
{
    struct heap_process *process = table_entry(&processes->all, &pid);
    process->live.log = &processes->log;
    process->last_seen = MAX(process->last_seen, time);
    return process;
}

// What a process holds at its end or at an exec was never freed, but is no longer live. We may have seen the process
// after `latest`, when it already ran its next program, whose blocks must not end here.
static void end_program(struct heap_processes *processes, struct heap_process *process, uint64_t latest)
{
    uint64_t time = MAX(MIN(process->last_seen, latest), process->last_sample);
    if (process->last_sample || process->resident)
        vector_push(&processes->log, (struct heap_entry){HEAP_ENTRY_END, process->live.pid, .time = time});
    if (*process->name)
        intern_string(&processes->unheard, process->name);
    live_blocks_free(&process->live);
    *process = (struct heap_process){process->live, .last_seen = process->last_seen};
}

struct live_block heap_processes_apply(struct heap_processes *processes, uint32_t pid, const struct heap_event *event)
{
    struct heap_process *process = process_of(processes, pid, event->time);
    struct live_blocks *live = &process->live;
    struct live_block block = {event->address, event->size, .time = event->time};
    *process->name = 0;
    if (event->is_sample) {
        block.sample = process->last_sample = MAX(event->time, process->last_sample + 1);
        block.weight = heap_sample_bytes(event->size, processes->mean, block.sample);
    }
    switch (event->kind) {
    case MESSAGE_ALLOCATED:
        live_blocks_add(live, block);
        return block;
    case MESSAGE_REMAPPED:
        if (!live_blocks_unmap(live, event->old_address, event->old_size, event->old_time))
            break; // It maps a file.
        __attribute__((fallthrough));
    case MESSAGE_MAPPED:
        live_blocks_add_mapping(live, block);
        return block;
    case MESSAGE_RESERVED:
        block.is_reserved = true;
        live_blocks_add_mapping(live, block);
        break;
    case MESSAGE_PROTECTED:
        if ((block.weight = live_blocks_commit(live, block)))
            return block;
        break;
    case MESSAGE_BARRED:
        live_blocks_decommit(live, block);
        break;
    case MESSAGE_FREED:
        live_blocks_release(live, event->address, event->time);
        break;
    case MESSAGE_UNMAPPED:
        live_blocks_unmap(live, event->address, event->size, event->time);
        break;
    case MESSAGE_STARTED:
        end_program(processes, process, event->time);
        break;
    default:
        break;
    }
    return (struct live_block){0};
}

void heap_processes_change(struct heap_processes *processes, const struct task_change *change, const char *name)
{
    bool is_known = table_find(&processes->all, &change->pid) != NONE;
    if (change->kind == CHANGE_EXEC) {
        struct heap_process *process = process_of(processes, change->pid, change->time);
        end_program(processes, process, change->time);
        snprintf(process->name, sizeof process->name, "%s", name);
    } else if (is_known && change->kind == CHANGE_FORK && change->pid == change->tid) { // The pid is another's now.
        end_program(processes, process_of(processes, change->pid, 0), change->time);
    } else if (is_known && change->kind == CHANGE_EXIT) {
        process_of(processes, change->pid, change->time);
    }
}

// Returns 0 for a thread that has ended.
static uint64_t read_resident(uint32_t tid)
{
    AUTO_FREE char *text = read_text_file("/proc/%u/statm", tid);
    const char *second = text ? strchr(text, ' ') : NULL;
    return second ? (uint64_t)strtoull(second, NULL, 10) * (uint64_t)getpagesize() : 0;
}

void heap_processes_look(struct heap_processes *processes)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < processes->next_look)
        return;
    processes->next_look = now + MAX(SHORTEST_INTERVAL, processes->all.count * INTERVAL_PER_PROCESS);
    for_each (process, &processes->all) {
        uint32_t pid = process->live.pid;
        uint64_t resident = read_resident(pid);
        if (!resident && !process_is_alive(pid))
            process->found_dead = process->found_dead ? process->found_dead : clock_now(CLOCK_MONOTONIC);
        else if (resident || (resident = read_resident(living_thread(pid)))) {
            if (resident != process->resident)
                vector_push(&processes->log, (struct heap_entry){HEAP_ENTRY_RESIDENT, pid, now, .bytes = resident});
            process->resident = resident;
            process->last_seen = MAX(process->last_seen, now);
        }
    }
}

static bool is_over(const struct heap_process *process, uint64_t until)
{
    return process->found_dead && process->found_dead <= until;
}

void heap_processes_retire(struct heap_processes *processes, uint64_t until)
{
    bool has_any = false;
    for_each (process, &processes->all)
        has_any |= is_over(process, until);
    if (!has_any)
        return;
    __typeof__(processes->all) kept = {0};
    for_each (process, &processes->all) {
        if (is_over(process, until))
            end_program(processes, process, UINT64_MAX);
        else
            *table_entry(&kept, &process->live.pid) = *process;
    }
    table_free(&processes->all);
    processes->all = kept;
}

void heap_processes_free(struct heap_processes *processes)
{
    for_each (process, &processes->all)
        live_blocks_free(&process->live);
    table_free(&processes->all);
    vector_free(&processes->log);
    string_table_free(&processes->unheard);
}
