#include "base/system.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

char *read_text_file(const char *format, ...)
{
    AUTO_FREE char *path = format_own_arguments(format);
    CLEANUP(file_close) struct file file = {0};
    if (!file_open(&file, NULL, path))
        return NULL;
    return format_string("%.*s", (int)MIN(file.bytes.size, INT32_MAX), (const char *)file.bytes.data);
}

long read_number_file(const char *path, long otherwise)
{
    AUTO_FREE char *text = read_text_file("%s", path);
    return text ? strtol(text, NULL, 10) : otherwise;
}

char *process_status(uint32_t pid, const char *name)
{
    AUTO_FREE char *status = read_text_file("/proc/%u/status", pid), *label = format_string("\n%s:\t", name);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? format_string("%.*s", (int)strcspn(line + strlen(label), "\n"), line + strlen(label)) : NULL;
}

// PID (NAME) STATE, and then numbers. The name may hold anything.
bool read_task_statistics(struct task_statistics *statistics, uint32_t pid, uint32_t tid)
{
    enum { FIRST_NUMBER = 4, MINOR_FAULTS = 10, MAJOR_FAULTS = 12, CHILDREN_USER = 16, CHILDREN_SYSTEM = 17 };
    enum { CODE_START = 26, CODE_END = 27, STACK_START = 28 };
    AUTO_FREE char *text =
        tid ? read_text_file("/proc/%u/task/%u/stat", pid, tid) : read_text_file("/proc/%u/stat", pid);
    char *name = text ? strchr(text, '(') : NULL, *rest = name ? strrchr(name, ')') : NULL;
    bool is_read = rest && rest[1] && rest[2];
    if (is_read) {
        snprintf(statistics->name, sizeof statistics->name, "%.*s", (int)(rest - name - 1), name + 1);
        statistics->state = rest[2];
        rest += strlen(") R");
        uint64_t fields[STACK_START + 1];
        for (size_t i = FIRST_NUMBER; i < COUNT_OF(fields); i++)
            fields[i] = strtoull(rest, &rest, 10);
        statistics->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
        statistics->code_start = fields[CODE_START];
        statistics->code_end = fields[CODE_END];
        statistics->stack_start = fields[STACK_START];
        statistics->children_time = (fields[CHILDREN_USER] + fields[CHILDREN_SYSTEM]) *
                                    (NANOSECONDS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    }
    return is_read;
}

char thread_state(uint32_t pid, uint32_t tid)
{
    struct task_statistics statistics;
    return (char)(read_task_statistics(&statistics, pid, tid) ? statistics.state : 'X');
}

struct schedule_times schedule_times_of(uint32_t pid, uint32_t tid)
{
    char *text = read_text_file("/proc/%u/task/%u/schedstat", pid, tid), *rest = text;
    struct schedule_times times = {0};
    if (text) {
        times.running = strtoull(rest, &rest, 10);
        times.waiting = strtoull(rest, &rest, 10);
        times.arrivals = strtoull(rest, NULL, 10);
    }
    free(text);
    return times;
}

bool read_process_cpu_time(uint32_t pid, uint64_t *cpu_time)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *cpu_time = nanoseconds_of(time);
    return true;
}

// The file has the number and the two registers. Within a system call the arguments lie between them.
bool read_blocked_state(struct blocked_state *state, uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *text = read_text_file("/proc/%u/task/%u/syscall", pid, tid);
    *state = (struct blocked_state){0};
    char *rest = text;
    if (!text || (state->call = strtol(text, &rest, 10), rest == text))
        return false;
    for (size_t i = 0; state->call >= 0 && i < COUNT_OF(state->arguments); i++)
        state->arguments[i] = strtoull(rest, &rest, 16);
    state->stack_pointer = strtoull(rest, &rest, 16);
    state->program_counter = strtoull(rest, &rest, 16);
    return state->program_counter != 0;
}

char *find_open_file(uint32_t pid, const char *path, uint64_t inode)
{
    AUTO_FREE index_vector descriptors = {0};
    if (ends_with(path, " (deleted)") || starts_with(path, "/memfd:"))
        list_numbered(&descriptors, "/proc/%u/fd", pid);
    for_each (descriptor, &descriptors) {
        AUTO_FREE char *link = format_string("/proc/%u/fd/%u", pid, *descriptor);
        char target[PATH_MAX] = "";
        struct stat status;
        if (readlink(link, target, sizeof target - 1) > 0 && starts_with(target, path) && stat(link, &status) == 0 &&
            (!inode || status.st_ino == inode))
            return copy_string(link);
    }
    return NULL;
}

// A line of /proc/PID/maps is: START-END rwxp OFFSET MAJOR:MINOR INODE PATH
struct listed_mapping parse_mapping(char *line)
{
    struct listed_mapping mapping = {.line = line};
    mapping.start = strtoull(line, &line, 16);
    mapping.end = *line ? strtoull(line + 1, &line, 16) : 0;
    if (strlen(line) < strlen(" rwxp 0"))
        return mapping;
    mapping.is_executable = line[3] == 'x';
    mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    line += strspn(line, " ");
    mapping.inode = strtoull(line + strcspn(line, " "), &line, 10);
    mapping.path = line + strspn(line, " ");
    mapping.path = *mapping.path ? mapping.path : "//anon";
    return mapping;
}

int open_process_memory(uint32_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/mem", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

uint32_t living_thread(uint32_t pid)
{
    AUTO_FREE index_vector threads = {0};
    if (thread_state(pid, pid) == 'Z')
        list_numbered(&threads, "/proc/%u/task", pid);
    return threads.count ? *vector_last(&threads) : pid;
}

bool process_is_alive(uint32_t pid)
{
    // The first thread of a process that goes on without it is a zombie too.
    char state = thread_state(pid, pid);
    AUTO_FREE char *threads = state == 'Z' ? process_status(pid, "Threads") : NULL;
    return state == 'Z' ? threads && !equal_strings(threads, "1") : state != 'X';
}

bool thread_exists(uint32_t pid, uint32_t tid)
{
    return tgkill((pid_t)pid, (pid_t)tid, 0) == 0 || errno != ESRCH;
}

void read_process_memory(byte_buffer *memory, uint32_t tid, uint64_t address, size_t size)
{
    vector_reserve(memory, size);
    struct iovec ours = {memory->items + memory->count, size};
    struct iovec theirs = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t got = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);
    memory->count += (size_t)MAX(got, 0);
}

void list_numbered(index_vector *numbers, const char *format, ...)
{
    AUTO_FREE char *path = format_own_arguments(format);
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (isdigit((unsigned char)*entry->d_name))
            vector_push(numbers, (uint32_t)strtoul(entry->d_name, NULL, 10));
    if (directory)
        closedir(directory);
}

// The kernel cuts a name to 15 bytes, and a process may change it. Its first argument has neither flaw.
static bool is_named(uint32_t pid, const char *name)
{
    struct task_statistics statistics;
    if (read_task_statistics(&statistics, pid, pid) && equal_strings(statistics.name, name))
        return true;
    AUTO_FREE char *arguments = read_text_file("/proc/%u/cmdline", pid);
    return arguments && *name && equal_strings(base_name(arguments), name);
}

void list_processes_named(index_vector *processes, const char *name)
{
    AUTO_FREE index_vector all = {0};
    list_numbered(&all, "/proc");
    for_each (pid, &all)
        if (*pid != (uint32_t)getpid() && is_named(*pid, name) && process_is_alive(*pid))
            vector_push(processes, *pid);
}

void list_children(index_vector *processes, uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *children = read_text_file("/proc/%u/task/%u/children", pid, tid);
    for (char *next = children; next && *next && *next != '\n'; next += strspn(next, " "))
        vector_push(processes, (uint32_t)strtoul(next, &next, 10));
}

void list_descendants(index_vector *processes)
{
    AUTO_FREE index_vector threads = {0};
    for (size_t i = 0; i < processes->count; i++) {
        threads.count = 0;
        list_numbered(&threads, "/proc/%u/task", processes->items[i]);
        for_each (tid, &threads)
            list_children(processes, processes->items[i], *tid);
    }
}

void list_online_cpus(index_vector *cpus)
{
    AUTO_FREE char *list = read_text_file("/sys/devices/system/cpu/online");
    list = list ? list : format_string("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    for (char *next = list; isdigit((unsigned char)*next); next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10), last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            vector_push(cpus, (uint32_t)cpu);
    }
}
