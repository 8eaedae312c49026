#include "record/timed_run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN_STATUS = 127, ERRORS_SHOWN = 2000, ERROR_LINES_SHOWN = 20 };

#define TIME_TO_END NANOSECONDS_PER_SECOND

// A first thread counts as alone if the rest of the CPU time is at most this part.
enum { HELPERS_DIVISOR = 100 };

bool command_needs_shell(const char *line)
{
    line += strspn(line, " ");
    return strpbrk(line, "\t\n\"#$&'()*;<>?[\\`{|~!") || memchr(line, '=', strcspn(line, " "));
}

static void probe_instructions(struct run_timer *timer)
{
    struct error unused;
    if (!event_list_add(&timer->events, "instructions:u", &unused))
        return;
    struct named_event *event = timer->events.events.items;
    event->attribute.inherit = event->attribute.enable_on_exec = true;
    CLEANUP(counter_close) struct event_counter counter = {0};
    timer->instructions = counter_open(&counter, event, 0) == 0 ? event : NULL;
}

static uint64_t read_total(struct event_counter *counter)
{
    AUTO_FREE counter_reading_vector changes = {0};
    counter_read(counter, &changes);
    double sum = 0;
    for_each (change, &changes)
        sum += change->running ? (double)change->value * (double)change->enabled / (double)change->running : 0;
    return (uint64_t)sum;
}

bool run_timer_open(struct run_timer *timer, bool uses_shell, struct error *error)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    *timer = (struct run_timer){.uses_shell = uses_shell, .errors = create_temporary_file()};
    if (timer->errors < 0)
        return fail(error, "%s: cannot create a file there: %s. Set TMPDIR to another folder", temporary_directory(),
                    strerror(errno));
    fcntl(timer->errors, F_SETFL, O_APPEND);
    signal(SIGCHLD, SIG_DFL); // If it were ignored, the command's status would be lost.
    sigemptyset(&timer->awaited);
    sigaddset(&timer->awaited, SIGCHLD);
    struct sigaction action;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&timer->awaited, endings[i]);
    sigprocmask(SIG_BLOCK, &timer->awaited, &timer->first_mask);
    probe_instructions(timer);
    return true;
}

void run_timer_close(struct run_timer *timer)
{
    close_if_open(&timer->errors);
    event_list_free(&timer->events);
}

// `words` may be NULL. What cannot be run directly goes to the shell, which has it built in or says what is wrong.
_Noreturn static void become_command(const struct run_timer *timer, const char *line, char *const *words)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    dup2(timer->errors, STDERR_FILENO);
    sigprocmask(SIG_SETMASK, &timer->first_mask, NULL);
    if (words && *words)
        execvp(*words, words);
    execl("/bin/sh", "sh", "-c", line, NULL);
    dprintf(STDERR_FILENO, "/bin/sh: %s\n", strerror(errno));
    _exit(CANNOT_RUN_STATUS);
}

// Returns the child, or -1 with errno set. After vfork() or posix_spawn(), its peak memory would include all the
// libraries that we have mapped.
static pid_t start_command(const struct run_timer *timer, const char *line, struct event_counter *counter,
                           uint64_t *start)
{
    AUTO_FREE char *copy = copy_string(line);
    AUTO_FREE VECTOR(char *) words = {0};
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        if (*word)
            vector_push(&words, word);
    vector_push(&words, NULL);
    bool uses_shell = timer->uses_shell || command_needs_shell(line);

    // A child that is to be counted waits for its counter, until this pipe is closed.
    int gate[2] = {-1, -1};
    if (ftruncate(timer->errors, 0) != 0 || (timer->instructions && pipe2(gate, O_CLOEXEC) != 0))
        return -1;
    *start = clock_now(CLOCK_MONOTONIC);
    pid_t child = fork();
    if (child == 0) {
        close_if_open(&gate[1]);
        if (timer->instructions && read(gate[0], &(char){0}, 1) != 0)
            _exit(CANNOT_RUN_STATUS);
        become_command(timer, line, uses_shell ? NULL : words.items);
    }
    if (child > 0 && timer->instructions) {
        counter_open(counter, timer->instructions, child);
        *start = clock_now(CLOCK_MONOTONIC);
    }
    close_if_open(&gate[0]);
    close_if_open(&gate[1]);
    return child;
}

// Returns RUN_SUCCEEDED once the child has exited in any way, and leaves it to be reaped.
static enum run_end await_exit(const struct run_timer *timer, pid_t child, uint64_t deadline)
{
    for (uint64_t now; (now = clock_now(CLOCK_MONOTONIC)) < deadline;) {
        uint64_t left = MIN(deadline - now, INT32_MAX * NANOSECONDS_PER_SECOND);
        struct timespec timeout = {(time_t)(left / NANOSECONDS_PER_SECOND), (long)(left % NANOSECONDS_PER_SECOND)};
        int number = sigtimedwait(&timer->awaited, NULL, &timeout);
        if (number > 0 && number != SIGCHLD)
            return RUN_INTERRUPTED;
        siginfo_t change = {0};
        if (waitid(P_PID, (id_t)child, &change, WEXITED | WNOHANG | WNOWAIT) != 0 || change.si_pid)
            return RUN_SUCCEEDED;
    }
    return RUN_TIMED_OUT;
}

static void end_family(const struct run_timer *timer, pid_t child)
{
    AUTO_FREE index_vector family = {0};
    vector_push(&family, (uint32_t)child);
    list_descendants(&family);
    for_each (pid, &family)
        kill((pid_t)*pid, SIGTERM);
    await_exit(timer, child, clock_now(CLOCK_MONOTONIC) + TIME_TO_END);
    for_each (pid, &family)
        kill((pid_t)*pid, SIGKILL);
}

static uint64_t cpu_time_of(const struct rusage *usage)
{
    struct timeval sum;
    timeradd(&usage->ru_utime, &usage->ru_stime, &sum);
    return nanoseconds_of((struct timespec){sum.tv_sec, sum.tv_usec * 1000});
}

struct scheduled_time {
    uint64_t running, queued; // Both are 0 if the kernel does not keep them.
};

// Reads the times of a process's first thread, which last until it is reaped.
static struct scheduled_time read_scheduled_time(pid_t pid)
{
    AUTO_FREE char *text = read_text_file("/proc/%d/schedstat", pid);
    char *rest = NULL;
    uint64_t running = text ? strtoull(text, &rest, 10) : 0;
    return (struct scheduled_time){running, text ? strtoull(rest, NULL, 10) : 0};
}

// Returns METRIC_UNQUEUED_TIME for a child that has exited, and is not yet reaped.
static uint64_t unqueued_time(pid_t child, uint64_t wall)
{
    // The child may still be leaving its CPU, so the sum is read before its part. Only the raw call gives the sum yet.
    struct rusage usage = {0};
    syscall(SYS_waitid, P_PID, child, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT, &usage);
    uint64_t cpu = cpu_time_of(&usage);
    struct scheduled_time first_thread = read_scheduled_time(child);
    bool is_alone = first_thread.running && cpu <= first_thread.running + cpu / HELPERS_DIVISOR;
    return is_alone ? MAX(wall - MIN(first_thread.queued, wall), cpu) : 0;
}

enum run_end run_timer_run(struct run_timer *timer, const char *line, uint64_t deadline, struct run_cost *cost,
                           struct error *error)
{
    *cost = (struct run_cost){0};
    CLEANUP(counter_close) struct event_counter counter = {0};
    pid_t child = start_command(timer, line, &counter, &cost->start);
    if (child < 0) {
        error_set(error, "cannot be started: %s", strerror(errno));
        return RUN_FAILED;
    }
    uint64_t queued_before = read_scheduled_time(getpid()).queued;
    enum run_end end = await_exit(timer, child, deadline);
    uint64_t wall = cost->of[METRIC_WALL_TIME] = clock_now(CLOCK_MONOTONIC) - cost->start;
    // Our own wait for a CPU, after the command's exit, is in the wall time too.
    uint64_t queued_after = read_scheduled_time(getpid()).queued;
    uint64_t own_delay = queued_after - MIN(queued_before, queued_after);
    cost->of[METRIC_UNQUEUED_TIME] = unqueued_time(child, wall - MIN(own_delay, wall));
    if (end != RUN_SUCCEEDED)
        end_family(timer, child);
    int status = 0;
    struct rusage usage = {0};
    wait4(child, &status, 0, &usage);
    cost->of[METRIC_CPU_TIME] = cpu_time_of(&usage);
    cost->of[METRIC_PEAK_MEMORY] = (uint64_t)usage.ru_maxrss * 1024;
    cost->of[METRIC_INSTRUCTIONS] = read_total(&counter);
    if (end != RUN_SUCCEEDED || status == 0)
        return end;
    if (WIFSIGNALED(status))
        error_set(error, "was killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        error_set(error, "failed with status %d", WEXITSTATUS(status));
    return RUN_FAILED;
}

char *run_timer_last_errors(const struct run_timer *timer)
{
    char *text = allocate(ERRORS_SHOWN + 1, 1);
    off_t size = lseek(timer->errors, 0, SEEK_END);
    ssize_t got = pread(timer->errors, text, ERRORS_SHOWN, MAX(size - ERRORS_SHOWN, 0));
    size_t end = got > 0 ? (size_t)got : 0, start = end;
    // A NUL would hide all that follows it.
    for (size_t i = 0; i < end; i++)
        if (!text[i])
            text[i] = ' ';
    for (int lines = 0; start > 0; start--)
        if (start < end && text[start - 1] == '\n' && ++lines == ERROR_LINES_SHOWN)
            break;
    memmove(text, text + start, end - start + 1);
    return text;
}
