// Preloaded, this makes perf_event_open behave as on a machine that we lack. Variables choose how:
//   KERNEL_LOG=FILE       each event that opens is appended to the file, as JSON
//   KERNEL_PRECISION=N    more precise events are refused
//   KERNEL_LACKS=WORDS    any of build_id, ksymbol, extended_type and rings are refused
//   KERNEL_MULTIPLEXES    the cores' events have a counter for only half of the time
//   KERNEL_REFUSES=WHO    everyone is refused, or as on Debian everyone who lacks CAP_SYS_ADMIN
// CPU 0 is a performance core and CPU 1 an efficiency core, which has no LLC events. Their events count nanoseconds on
// that CPU. An uncore event counts the nanoseconds that pass.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CORE_TYPE = PERF_TYPE_RAW, ATOM_TYPE = 1010, UNCORE_TYPE = 1020, MOST_DESCRIPTORS = 4096 };

static long (*real_syscall)(long, ...);
static bool is_multiplexed[MOST_DESCRIPTORS];

static bool says(const char *variable, const char *word)
{
    const char *value = getenv(variable);
    return value && strstr(value, word);
}

static bool is_refused(void)
{
    struct __user_cap_data_struct held[2] = {0};
    real_syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, held);
    return says("KERNEL_REFUSES", "everyone") ||
           (says("KERNEL_REFUSES", "debian") && !(held[0].effective >> CAP_SYS_ADMIN & 1));
}

// Turns an event of the cores into a software clock on one CPU. Returns 0 or an errno.
static int place_on_core(struct perf_event_attr *attribute, int pid, int *cpu)
{
    bool is_generic = attribute->type == PERF_TYPE_HARDWARE || attribute->type == PERF_TYPE_HW_CACHE;
    uint32_t type = is_generic ? attribute->config >> PERF_PMU_TYPE_SHIFT : attribute->type;
    if (says("KERNEL_LACKS", "extended_type") && is_generic && type)
        return ENOENT;
    int own_cpu = type ? type == ATOM_TYPE : *cpu == 1 && says("KERNEL_LACKS", "extended_type");
    if ((type && type != CORE_TYPE && type != ATOM_TYPE) || (*cpu >= 0 && *cpu != own_cpu))
        return ENOENT;
    if (own_cpu == 1 && attribute->type == PERF_TYPE_HW_CACHE && (uint8_t)attribute->config == PERF_COUNT_HW_CACHE_LL)
        return EINVAL;
    const char *precision = getenv("KERNEL_PRECISION");
    if (precision && attribute->precise_ip > atoi(precision))
        return EOPNOTSUPP;
    *cpu = own_cpu;
    attribute->type = PERF_TYPE_SOFTWARE;
    attribute->config = pid < 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
    attribute->precise_ip = 0;
    return 0;
}

static void log_event(const struct perf_event_attr *asked, int pid, int cpu)
{
    const char *path = getenv("KERNEL_LOG");
    int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0666) : -1;
    if (log < 0)
        return;
    dprintf(log, "{\"type\": %u, \"config\": %llu, \"pid\": %d, \"cpu\": %d, ", asked->type, asked->config, pid, cpu);
    dprintf(log, "\"precise_ip\": %d, \"build_id\": %d, \"ksymbol\": %d}\n", asked->precise_ip, asked->build_id,
            asked->ksymbol);
    close(log);
}

static long open_event(const struct perf_event_attr *asked, int pid, int asked_cpu, int group, long flags)
{
    struct perf_event_attr attribute = *asked;
    int cpu = asked_cpu, failure = 0;
    bool is_of_cores = false;
    if (is_refused()) {
        failure = EACCES;
    } else if ((asked->build_id && says("KERNEL_LACKS", "build_id")) ||
               (asked->ksymbol && says("KERNEL_LACKS", "ksymbol"))) {
        failure = EINVAL;
    } else if (asked->type == UNCORE_TYPE) {
        failure = pid >= 0 || asked->exclude_kernel || asked->exclude_hv || asked->sample_period ? EINVAL : 0;
        attribute.type = PERF_TYPE_SOFTWARE;
        attribute.config = PERF_COUNT_SW_CPU_CLOCK;
    } else if ((is_of_cores = asked->type != PERF_TYPE_SOFTWARE && asked->type != PERF_TYPE_TRACEPOINT)) {
        failure = place_on_core(&attribute, pid, &cpu);
    }
    if (failure) {
        errno = failure;
        return -1;
    }
    long descriptor = real_syscall(SYS_perf_event_open, &attribute, pid, cpu, group, flags);
    if (descriptor < 0)
        return -1;
    is_multiplexed[descriptor % MOST_DESCRIPTORS] = is_of_cores && getenv("KERNEL_MULTIPLEXES");
    log_event(asked, pid, asked_cpu);
    return descriptor;
}

long syscall(long number, ...)
{
    long word[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(arguments, long);
    va_end(arguments);
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_perf_event_open && word[0])
        return open_event((const void *)word[0], (int)word[1], (int)word[2], (int)word[3], word[4]);
    return real_syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

ssize_t read(int descriptor, void *buffer, size_t size)
{
    ssize_t got = syscall(SYS_read, descriptor, buffer, size);
    if (got == 3 * sizeof(uint64_t) && is_multiplexed[descriptor % MOST_DESCRIPTORS]) {
        uint64_t *value_enabled_running = buffer;
        value_enabled_running[0] /= 2;
        value_enabled_running[2] /= 2;
    }
    return got;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    char link[32], name[32] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (says("KERNEL_LACKS", "rings") && readlink(link, name, sizeof name - 1) > 0 && strstr(name, "[perf_event]")) {
        errno = EPERM;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)descriptor, offset);
}

void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));

int close(int descriptor)
{
    is_multiplexed[(unsigned)descriptor % MOST_DESCRIPTORS] = false;
    return (int)syscall(SYS_close, descriptor);
}
