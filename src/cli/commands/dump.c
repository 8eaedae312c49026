// `perflame dump` prints the stack of every thread of running processes, once.
#include "analysis/labels.h"
#include "base/scratch_folder.h"
#include "base/system.h"
#include "cli/pipeline.h"
#include "cli/record_options.h"

#include <errno.h>

struct listed_thread {
    uint32_t pid, tid;
    struct task_statistics statistics;
};

struct thread_stack {
    uint32_t tid, stack;
};

typedef VECTOR(struct listed_thread) thread_list;

// The states are read before the threads are stopped, which may wake them for a moment.
static void list_threads(thread_list *list, const index_vector *pids)
{
    for_each (named, pids) {
        AUTO_FREE char *group = process_status(*named, "Tgid");
        AUTO_FREE index_vector tids = {0};
        struct listed_thread thread = {.pid = group ? (uint32_t)strtoul(group, NULL, 10) : *named};
        list_numbered(&tids, "/proc/%u/task", thread.pid);
        for_each (tid, &tids)
            if (read_task_statistics(&thread.statistics, thread.pid, thread.tid = *tid))
                vector_push(list, thread);
    }
}

static const char *describe_state(char state)
{
    return state == 'R'                   ? "running"
           : state == 'D'                 ? "in an uninterruptible sleep"
           : state == 'T' || state == 't' ? "stopped"
           : state == 'Z' || state == 'X' ? "ended"
                                          : "sleeping";
}

static void add_stack(text_buffer *text, const struct profile *profile, uint32_t stack)
{
    if (stack == EMPTY_STACK)
        text_add(text, "    " NO_STACK_NAME "\n");
    for (; stack != EMPTY_STACK; stack = stack_at(&profile->stacks, stack).caller) {
        text_add(text, "    ");
        add_frame_label(text, profile, profile_top_frame(profile, stack), true);
        text_add(text, "\n");
    }
}

static void print_threads(FILE *stream, const struct loaded *loaded)
{
    const struct profile *profile = loaded->profile;
    const thread_list *threads = loaded->context;
    AUTO_FREE_TABLE TABLE(struct thread_stack) stacks = {0};
    for_each (sample, &profile->samples)
        table_entry(&stacks, &profile->threads.items[sample->key.thread].tid)->stack = sample->key.stack;
    AUTO_FREE text_buffer text = {0};
    for_each (thread, threads) {
        text_format(&text, "%sThread %u of process %u (", text.count ? "\n" : "", thread->tid, thread->pid);
        text_add_printable(&text, thread->statistics.name);
        text_format(&text, "), %s\n", describe_state(thread->statistics.state));
        add_stack(&text, profile, table_entry(&stacks, &thread->tid)->stack);
    }
    fputs(text_string(&text), stream);
}

static int run(struct settings *settings)
{
    struct record_options *options = &settings->record;
    if (!options->target.pids.count || settings->operands.count)
        return usage_error(&dump_command, "give the process with -p PID");
    int status = finish_record_options(&dump_command, settings);
    if (status >= 0)
        return status;
    CLEANUP(scratch_folder_remove) struct scratch_folder folder = {0};
    if (!scratch_folder_create(&folder, temporary_directory()))
        return print_error("%s: cannot make a folder there: %s. Set TMPDIR", temporary_directory(), strerror(errno));
    AUTO_FREE char *path = format_string("%s/perf.data", folder.path);
    AUTO_FREE thread_list threads = {0};
    list_threads(&threads, &options->target.pids);
    options->output = path;
    options->dumps_threads = options->leaves_jit_alone = true;
    struct record_result result;
    struct error error;
    if (!record_tolerantly(options, &result, &error))
        return print_error("%s", error.message);
    vector_push(&settings->operands, path);
    settings->load.lines = true;
    return run_pipeline(
        settings,
        (struct pipeline){.default_output = "-", .print = print_threads, .context = &threads, .tells_quality = true});
}

static const struct option_group own_options = {
    "Options",
    (const struct option_spec[]){
        {"pid", 'p', "PID,…", "the running processes, by pid or by name", .take = take_processes},
        {"native", 0, NULL, "show an interpreter's own frames too", SET(load.native)},
        OUTPUT_OPTION,
        QUIET_OPTION,
        {0},
    },
};

const struct command dump_command = {
    .name = "dump",
    .operands = "-p PID",
    .summary = "print every thread's stack once, as for a process that hangs",
    .details = "Prints each thread's native, Python, Java and JavaScript frames, the innermost first. A running thread "
               "is stopped for a moment. .NET's methods get no names: use `perflame record -p`.",
    .examples = "  perflame dump -p 1234\n",
    .groups = {&own_options},
    .run = run,
};
