#include "record/machine.h"

#include "base/system.h"
#include "base/text.h"
#include "record/kernel_events.h"
#include "record/perf_event/bpf_capture.h"
#include "record/ptrace/tracer.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <unistd.h>

#define SYSCTL "/proc/sys/kernel/"

enum { ENOUGH_LOCKED_PER_CPU = 2 << 20, NO_PERF_EVENTS = INT32_MAX };

PRINTF_LIKE(5, 6)
static void add_check(struct machine_report *report, const char *name, bool is_good, const char *remedy,
                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *finding = format_string_list(format, arguments);
    va_end(arguments);
    vector_push(&report->checks, (struct machine_check){name, is_good, arena_copy_string(&report->arena, finding),
                                                        is_good ? NULL : remedy});
}

static uint64_t own_status(const char *name, int base)
{
    AUTO_FREE char *text = process_status((uint32_t)getpid(), name);
    return text ? strtoull(text, NULL, base) : 0;
}

// What this process has and what the kernel has let it do. Settings alone do not tell: Debian and Ubuntu add levels to
// perf_event_paranoid, and a security module may refuse anything.
struct permissions {
    enum event_access access;
    bool has_whole_cpus, is_filtered, is_in_user_namespace;
    bool has_perfmon, has_sys_admin;
    long paranoid; // NO_PERF_EVENTS if the kernel has none
};

static bool has_capability(int capability)
{
    return own_status("CapEff", 16) >> capability & 1;
}

// The kernel's perf events ignore capabilities that are held only in such a namespace.
static bool is_in_user_namespace(void)
{
    AUTO_FREE char *map = read_text_file("/proc/self/uid_map");
    return map && !strstr(map, " 4294967295\n");
}

static struct permissions probe_permissions(void)
{
    // The kernel rejects unknown flags before it checks any permission, so another error comes from a filter.
    bool is_refused = open_perf_event(NULL, 0, -1, ~0UL) < 0 && errno != EINVAL;
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = true, .exclude_hv = true};
    return (struct permissions){
        .access = event_probe_access(),
        .has_whole_cpus = event_probe_attribute(clock, -1, MAX(sched_getcpu(), 0)),
        .is_filtered = is_refused && own_status("Seccomp", 10) != 0,
        .is_in_user_namespace = is_in_user_namespace(),
        .has_perfmon = has_capability(CAP_PERFMON),
        .has_sys_admin = has_capability(CAP_SYS_ADMIN),
        .paranoid = read_number_file(SYSCTL "perf_event_paranoid", NO_PERF_EVENTS),
    };
}

// Whether perf_event_paranoid can be why we may not record the kernel.
static bool is_held_by_paranoid(const struct permissions *own)
{
    // Above 2, Debian's and Ubuntu's kernels refuse everyone who lacks CAP_SYS_ADMIN.
    bool is_exempt = !own->is_in_user_namespace && (own->has_sys_admin || (own->has_perfmon && own->paranoid <= 2));
    return own->access != ACCESS_KERNEL && own->paranoid > 1 && !is_exempt;
}

static void check_access(struct machine_report *report, const struct permissions *own)
{
    bool is_explained = own->is_filtered || own->paranoid == NO_PERF_EVENTS || is_held_by_paranoid(own);
    add_check(report, "perf_event_open", own->access == ACCESS_KERNEL,
              is_explained ? NULL : "a security module such as SELinux refuses it: allow perf_event in its policy",
              "this user may record %s",
              own->access == ACCESS_NONE   ? "nothing with it"
              : own->access == ACCESS_USER ? "their own user space"
              : own->has_whole_cpus        ? "processes and whole CPUs, kernel included"
                                           : "their own processes, kernel included");
    add_check(report, "seccomp", !own->is_filtered,
              own->paranoid > 2
                  ? "docker run --cap-add SYS_ADMIN …   (or --cap-add PERFMON, with perf_event_paranoid at most 2)"
                  : "docker run --cap-add PERFMON …   (or --security-opt seccomp=unconfined)",
              "%s", own->is_filtered ? "a filter forbids perf_event_open" : "no filter forbids perf_event_open");
}

static void check_privileges(struct machine_report *report, const struct permissions *own)
{
    if (own->paranoid == NO_PERF_EVENTS) {
        add_check(report, "perf_event_paranoid", false, "use a kernel built with CONFIG_PERF_EVENTS",
                  "this kernel has no perf events");
        return;
    }
    bool is_held = is_held_by_paranoid(own),
         needs_sys_admin = is_held && own->paranoid > 2 && own->access == ACCESS_NONE;
    add_check(report, "perf_event_paranoid", !is_held,
              "sudo sysctl kernel.perf_event_paranoid=1   (0 for -a, -1 for tracepoints)", "%ld: %s", own->paranoid,
              !is_held          ? "does not keep this user from recording their processes"
              : needs_sys_admin ? "on Debian and Ubuntu, recording then takes CAP_SYS_ADMIN"
                                : "keeps this user from recording the kernel");
    const char *held = own->has_sys_admin ? "CAP_SYS_ADMIN"
                       : own->has_perfmon ? "CAP_PERFMON"
                                          : "neither CAP_PERFMON nor CAP_SYS_ADMIN";
    bool has_any = own->has_sys_admin || own->has_perfmon;
    add_check(report, "capabilities", !is_held,
              own->is_in_user_namespace ? "run as the host's root, outside this user namespace"
              : needs_sys_admin         ? "run with sudo, or in a container: docker run --cap-add SYS_ADMIN …"
                                        : "run with sudo, or in a container: docker run --cap-add PERFMON …",
              "%s%s", held,
              has_any && own->is_in_user_namespace ? ", but only in a user namespace, where it does not count"
              : has_any && is_held                 ? ", which is not enough here"
                                                   : "");
}

static void check_ptrace(struct machine_report *report, enum event_access access)
{
    bool may_trace = tracer_may_attach(0);
    add_check(report, "ptrace", may_trace || access != ACCESS_NONE,
              "docker run --cap-add SYS_PTRACE …, or: sudo sysctl kernel.yama.ptrace_scope=1", "%s",
              may_trace ? "allowed, as a way to sample where perf_event_open is not" : "not available");
    report->method = access != ACCESS_NONE ? "perf_event_open" : may_trace ? "ptrace" : NULL;
}

static void check_bpf(struct machine_report *report, const struct permissions *own)
{
    struct bpf_capture bpf = {0};
    bool is_loaded = own->has_whole_cpus && bpf_capture_prepare(&bpf) && bpf_capture_load(&bpf);
    bool is_privileged = own->has_whole_cpus && (own->has_sys_admin || has_capability(CAP_BPF));
    add_check(report, "bpf", is_loaded,
              is_privileged
                  ? "sudo apt install libbpf1   (it also takes x86-64, Linux 5.17 with BTF, and a build with clang)"
                  : "run with sudo, or in a container: docker run --cap-add BPF --cap-add PERFMON …",
              "%s",
              is_loaded ? "reads Python's frames at each sample"
                        : "not available, so Python's threads are stopped for their frames");
    bpf_capture_free(&bpf);
}

static void check_limits(struct machine_report *report)
{
    AUTO_FREE char *symbols = read_text_file("/proc/kallsyms");
    const char *text = symbols ? strstr(symbols, " _stext\n") : NULL;
    bool visible = text && text - symbols >= 10 && !starts_with(text - 10, "00000000");
    add_check(report, "kptr_restrict", visible, "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
              "%ld: the kernel's addresses are %s", read_number_file(SYSCTL "kptr_restrict", 0),
              visible ? "visible, so its frames get names" : "hidden, so its frames get no names");

    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t per_cpu = (uint64_t)read_number_file(SYSCTL "perf_event_mlock_kb", 0) * 1024 +
                       limit.rlim_cur / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (limit.rlim_cur == RLIM_INFINITY || (has_capability(CAP_IPC_LOCK) && !is_in_user_namespace()) ||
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
    bool has_cycles = event_probe(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    add_check(report, "counters", has_cycles,
              access_level == ACCESS_NONE ? NULL : "in a virtual machine, turn on its virtual PMU", "%s",
              has_cycles ? "cycles can be sampled" : "no hardware counters can be used; cpu-clock needs none");
    bool has_trace = access(PMU_FOLDER "/intel_pt", F_OK) == 0;
    add_check(report, "intel_pt", has_trace, NULL, "%s", has_trace ? "the processor has Intel PT" : "no Intel PT");
    CLEANUP(event_list_free) struct event_list list = {0};
    struct error error;
    bool is_listed = event_list_add(&list, "sched:sched_switch", &error), opens = false;
    for_each (event, &list.events) {
        event->attribute.sample_type = PERF_SAMPLE_RAW;
        opens = event_probe_attribute(event->attribute, 0, -1);
    }
    add_check(report, "tracepoints", opens,
              is_listed ? "run with sudo, or: sudo sysctl kernel.perf_event_paranoid=-1" : "run with sudo", "%s",
              opens       ? "can be recorded"
              : is_listed ? "can be listed but not recorded, and --sched needs them"
                          : "cannot be listed, and --sched needs them");
}

void machine_examine(struct machine_report *report)
{
    *report = (struct machine_report){0};
    struct permissions own = probe_permissions();
    check_access(report, &own);
    check_privileges(report, &own);
    check_ptrace(report, own.access);
    check_bpf(report, &own);
    check_limits(report);
    check_hardware(report, own.access);
}

void machine_report_free(struct machine_report *report)
{
    vector_free(&report->checks);
    arena_free(&report->arena);
}
