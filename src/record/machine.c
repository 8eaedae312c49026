#include "record/machine.h"

#include "base/system.h"
#include "base/text.h"
#include "record/kernel_events.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

#define SYSCTL "/proc/sys/kernel/"

enum { ENOUGH_LOCKED_PER_CPU = 2 << 20 };

PRINTF_LIKE(5, 6)
static void add_check(struct machine_report *report, const char *name, bool is_good, const char *remedy,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *finding = format_string_list(format, arguments);
    va_end(arguments);
    vector_push(&report->checks, (struct machine_check){name, is_good, arena_copy_string(&report->arena, finding),
                                                        is_good ? NULL : remedy});
    free(finding);
}

static uint64_t own_status(const char *name, int base)
{
    char *text = process_status((uint32_t)getpid(), name);
    uint64_t number = text ? strtoull(text, NULL, base) : 0;
    free(text);
    return number;
}

static bool has_capability(int capability)
{
    return own_status("CapEff", 16) >> capability & 1;
}

static void check_permissions(struct machine_report *report, enum event_access access)
{
    // The kernel itself would complain of the missing attribute.
    bool filtered =
        open_perf_event(NULL, 0, -1, 0) < 0 && errno != EFAULT && errno != EACCES && own_status("Seccomp", 10) != 0;
    add_check(report, "seccomp", !filtered, "docker run --cap-add PERFMON …   (or --security-opt seccomp=unconfined)",
              "%s", filtered ? "a filter forbids perf_event_open" : "no filter forbids perf_event_open");
    long paranoid = read_number_file(SYSCTL "perf_event_paranoid", INT32_MAX);
    bool privileged = has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
    const char *allows = paranoid > 2    ? "nothing"
                         : paranoid == 2 ? "their own user space"
                         : paranoid == 1 ? "their own processes, kernel included"
                                         : "whole CPUs";
    if (paranoid == INT32_MAX)
        add_check(report, "perf_event_paranoid", false, "use a kernel built with CONFIG_PERF_EVENTS",
                  "this kernel has no perf events");
    else
        add_check(report, "perf_event_paranoid", privileged || paranoid <= 1,
                  "sudo sysctl kernel.perf_event_paranoid=1   (0 for -a, -1 for tracepoints)",
                  "%ld: users without privileges may record %s", paranoid, allows);
    add_check(report, "capabilities", privileged || access == ACCESS_KERNEL, "run with sudo", "%s",
              privileged ? "CAP_PERFMON or CAP_SYS_ADMIN lifts that limit" : "neither CAP_PERFMON nor CAP_SYS_ADMIN");
    bool may_trace = tracer_may_attach(0);
    add_check(report, "ptrace", may_trace || access != ACCESS_NONE,
              "docker run --cap-add SYS_PTRACE …, or: sudo sysctl kernel.yama.ptrace_scope=1", "%s",
              may_trace ? "allowed, as a way to sample where perf_event_open is not" : "not available");
    report->method = access != ACCESS_NONE ? "perf_event_open" : may_trace ? "ptrace" : NULL;
}

static void check_limits(struct machine_report *report)
{
    char *symbols = read_text_file("/proc/kallsyms");
    const char *text = symbols ? strstr(symbols, " _stext\n") : NULL;
    bool visible = text && text - symbols >= 10 && !starts_with(text - 10, "00000000");
    free(symbols);
    add_check(report, "kptr_restrict", visible, "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
              "%ld: the kernel's addresses are %s", read_number_file(SYSCTL "kptr_restrict", 0),
              visible ? "visible, so its frames get names" : "hidden, so its frames get no names");

    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t per_cpu = (uint64_t)read_number_file(SYSCTL "perf_event_mlock_kb", 0) * 1024 +
                       limit.rlim_cur / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (limit.rlim_cur == RLIM_INFINITY || has_capability(CAP_IPC_LOCK) ||
        read_number_file(SYSCTL "perf_event_paranoid", 0) < 0)
        add_check(report, "locked_memory", true, NULL, "no limit on sample buffers");
    else
        add_check(
            report, "locked_memory", per_cpu > ENOUGH_LOCKED_PER_CPU, "sudo sysctl kernel.perf_event_mlock_kb=16388",
            "%s kB per CPU for sample buffers; with under 2 MB, samples may be lost", with_commas(per_cpu / 1024).text);
    long rate = read_number_file(SYSCTL "perf_event_max_sample_rate", 0);
    add_check(report, "perf_event_max_sample_rate", rate >= 1000,
              "sudo sysctl kernel.perf_event_max_sample_rate=100000", "%ld Hz", rate);
    add_check(report, "perf_event_max_stack", true, NULL, "%ld frames, for -g and the kernel's part of a stack",
              read_number_file(SYSCTL "perf_event_max_stack", 0));
}

static void check_hardware(struct machine_report *report, enum event_access access_level)
{
    bool has_cycles = probe_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    add_check(report, "counters", has_cycles,
              access_level == ACCESS_NONE ? NULL : "in a virtual machine, turn on its virtual PMU", "%s",
              has_cycles ? "cycles can be sampled"
                         : "no hardware counters can be used, so time is sampled with cpu-clock");
    bool has_trace = access("/sys/bus/event_source/devices/intel_pt", F_OK) == 0;
    add_check(report, "intel_pt", has_trace, NULL, "%s", has_trace ? "the processor has Intel PT" : "no Intel PT");
    struct event_list list = {0};
    struct error error;
    bool has_tracepoints = event_list_add(&list, "sched:sched_switch", &error);
    add_check(report, "tracepoints", has_tracepoints, "run with sudo", "%s",
              has_tracepoints ? "can be listed" : "cannot be listed, and --sched needs them");
    event_list_free(&list);
}

void examine_machine(struct machine_report *report)
{
    *report = (struct machine_report){0};
    enum event_access access = probe_event_access();
    check_permissions(report, access);
    check_limits(report);
    check_hardware(report, access);
}

void machine_report_free(struct machine_report *report)
{
    vector_free(&report->checks);
    arena_free(&report->arena);
}
