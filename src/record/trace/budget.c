#include "record/trace/budget.h"

#include "base/clock.h"
#include "base/system.h"

// A burst of calls may cost this much, however dense it is.
#define LONGEST_STALL (NANOSECONDS_PER_SECOND * 3 / 4)

// A task that is nearly idle is not stalled, whatever share of its little CPU time the probes take.
enum { LEAST_PERCENT_OF_CPU = 5 };

// A process as a whole has the tid 0. It stands in for threads that end too soon to be judged.
struct probed_task {
    struct task_key {
        uint32_t pid, tid;
    } key;
    uint64_t cost;     // in this interval
    uint64_t cpu_time; // at its start, or 0
    uint64_t stall;    // the cost in the latest intervals that were all over the budget
};

void probe_budget_charge(struct probe_budget *budget, uint32_t pid, uint32_t tid, uint64_t cost)
{
    table_entry(&budget->tasks, (&(struct task_key){pid, tid}))->cost += cost;
    table_entry(&budget->tasks, (&(struct task_key){pid, 0}))->cost += cost;
}

// Returns the share of the task's CPU time that its probes have taken in this interval, or 0 if that is unknown.
static double measure_share(struct probed_task *task, uint64_t interval)
{
    uint64_t before = task->cpu_time;
    task->cpu_time = 0;
    if (task->key.tid)
        task->cpu_time = schedule_times_of(task->key.pid, task->key.tid).running;
    else
        read_process_cpu_time(task->key.pid, &task->cpu_time);
    if (!before && task->key.tid)
        return (double)task->cost / (double)MAX(interval, task->cost);
    return before && task->cpu_time > before ? (double)task->cost / (double)MAX(task->cpu_time - before, task->cost)
                                             : 0;
}

struct stall probe_budget_check(struct probe_budget *budget, uint64_t interval)
{
    double allowed = (double)budget->percent / 100, worst = 0;
    uint64_t longest = 0;
    table_keep_if(task, &budget->tasks, key, task->cost > 0);
    for_each (task, &budget->tasks) {
        double share = measure_share(task, interval);
        bool is_over = share > allowed && task->cost > interval / 100 * LEAST_PERCENT_OF_CPU;
        task->stall = is_over ? task->stall + task->cost : 0;
        task->cost = 0;
        if (task->stall > LONGEST_STALL)
            worst = MAX(worst, share);
        longest = MAX(longest, task->stall);
    }
    // The program's own time stays as it is, and the probes may take their share beside it.
    return worst > 0 ? (struct stall){worst, 1 - (1 - worst) / worst * allowed / (1 - allowed), longest}
                     : (struct stall){0};
}

void probe_budget_free(struct probe_budget *budget)
{
    table_free(&budget->tasks);
}
