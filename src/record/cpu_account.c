#include "record/cpu_account.h"

#include "base/clock.h"
#include "base/system.h"

// Each thread can be a sample or two short on each CPU, so less than this is no evidence of missing time.
enum { LEAST_PERIODS = 10, LEAST_PERCENT = 2 };

// With many processes, readings become rarer so that they take at most this part of the time.
enum { TIME_DIVISOR = 200 };

#define READING_INTERVAL (50 * NANOSECONDS_PER_MILLISECOND)

// The kernel shows both times to any user, even for a set-user-ID process. Fails once the process has been reaped.
static bool read_times(uint32_t pid, uint64_t *own, uint64_t *of_children)
{
    struct task_statistics statistics;
    uint64_t time;
    if (!read_process_cpu_time(pid, &time) || !read_task_statistics(&statistics, pid, pid))
        return false;
    *own = time;
    *of_children = statistics.children_time;
    return true;
}

void cpu_account_add_process(struct cpu_account *account, uint32_t pid, bool was_running)
{
    uint32_t number = table_intern(&account->processes, &pid);
    struct charged_process *process = &account->processes.items[number];
    if (process->is_alive)
        return;
    *process = (struct charged_process){.pid = pid, .is_alive = true, .explained_at = clock_now(CLOCK_MONOTONIC)};
    account->explained_at = number ? account->explained_at : process->explained_at;
    vector_push(&account->living, number);
    uint64_t of_children;
    if (was_running && read_times(pid, &process->baseline, &of_children))
        account->baseline += process->baseline + of_children;
    process->charged = process->baseline;
}

void cpu_account_add_birth(struct cpu_account *account, uint32_t pid)
{
    cpu_account_add_process(account, pid, false);
    struct charged_process *process = table_entry(&account->processes, &pid);
    // A process that was born while we attached has been listed already, and keeps its baseline.
    if (!process->baseline)
        process->charged = process->explained = 0;
}

void cpu_account_add_sample(struct cpu_account *account, uint32_t pid, uint64_t weight)
{
    uint32_t number = table_find(&account->processes, &pid);
    if (number != NONE)
        account->processes.items[number].explained += weight;
    account->sampled += weight;
    account->explained += weight;
}

static void note_unsampled(struct cpu_account *account, uint32_t pid, uint64_t *since, uint64_t now, uint64_t amount)
{
    if (account->stand_in.pid && pid == account->processes.items[0].pid) {
        pid = account->stand_in.pid;
        *since = MAX(*since, MIN(account->stand_in.start, now));
    }
    vector_push(&account->unsampled, (struct unsampled_time){*since, now, amount, pid});
    *since = now;
    account->explained += amount;
}

// A process that has ended is charged to the parent that waits for it, which is how its last moments and the briefest
// processes are counted. Parents are read first, so that no process counts twice.
static void read_processes(struct cpu_account *account, uint64_t command_time, uint64_t least)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), with_children = command_time, pending = 0;
    size_t kept = 0;
    for_each (number, &account->living) {
        struct charged_process *process = &account->processes.items[*number];
        uint64_t own, of_children;
        if (!(process->is_alive = read_times(process->pid, &own, &of_children) && own >= process->charged))
            continue;
        account->living.items[kept++] = *number;
        with_children += own + of_children;
        account->own_time += own - process->charged;
        process->charged = own;
        uint64_t missing = own - MIN(process->baseline + process->explained, own);
        if (missing > least) {
            note_unsampled(account, process->pid, &process->explained_at, now, missing);
            process->explained += missing;
        } else {
            pending += missing;
        }
    }
    account->living.count = kept;
    account->charged =
        MAX(MAX(account->charged, account->own_time), with_children - MIN(account->baseline, with_children));
    if (account->charged > account->explained + pending + least)
        note_unsampled(account, account->processes.items[0].pid, &account->explained_at, now,
                       account->charged - account->explained - pending);
}

// The first process stays, since it stands for those that are not known.
static void forget_ended_processes(struct cpu_account *account)
{
    enum { LEAST_WORTH_IT = 256 };
    if (account->processes.count < 2 * account->living.count + LEAST_WORTH_IT)
        return;
    AUTO_FREE index_vector pids = {0};
    for_each (number, &account->living)
        vector_push(&pids, account->processes.items[*number].pid);
    table_keep_if(process, &account->processes, pid, process->is_alive || process == account->processes.items);
    for (size_t i = 0; i < pids.count; i++)
        account->living.items[i] = table_find(&account->processes, &pids.items[i]);
}

void cpu_account_update(struct cpu_account *account)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!account->processes.count || now < account->next_reading)
        return;
    uint64_t used_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    read_processes(account, 0, LEAST_PERIODS / 2 * account->period);
    forget_ended_processes(account);
    account->next_reading =
        now + MAX(READING_INTERVAL, (clock_now(CLOCK_THREAD_CPUTIME_ID) - used_before) * TIME_DIVISOR);
}

// The readings only say where and when time went missing. Noise makes them add up to more than the true remainder.
uint64_t cpu_account_settle(struct cpu_account *account, uint64_t command_time, byte_buffer *feature)
{
    if (!account->processes.count)
        return 0;
    // The kernel charges nobody for a child whose parent ignores SIGCHLD.
    if (account->dropped)
        account->charged = MAX(account->charged, account->sampled + account->dropped);
    read_processes(account, command_time, 0);
    uint64_t missing = account->charged - MIN(account->sampled, account->charged), noted = 0;
    for_each (entry, &account->unsampled)
        noted += entry->amount;
    bool is_real = account->period && missing > LEAST_PERIODS * account->period &&
                   missing > (account->charged - account->settled) / 100 * LEAST_PERCENT;
    if (is_real) {
        for_each (entry, &account->unsampled)
            entry->amount = (uint64_t)((double)entry->amount * (double)missing / (double)noted);
        unsampled_write(feature, &account->unsampled);
    }
    account->unsampled.count = account->dropped = 0;
    account->sampled = account->explained = account->settled = account->charged;
    return is_real ? missing : 0;
}

void cpu_account_list_living(const struct cpu_account *account, index_vector *processes)
{
    for_each (number, &account->living)
        if (process_is_alive(account->processes.items[*number].pid))
            vector_push(processes, account->processes.items[*number].pid);
}

void cpu_account_free(struct cpu_account *account)
{
    table_free(&account->processes);
    vector_free(&account->living);
    vector_free(&account->unsampled);
}
