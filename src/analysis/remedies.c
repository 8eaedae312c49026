#include "analysis/remedies.h"

#include "analysis/origin.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>

struct runtime {
    const char *process; // how its name starts
    const char *reader;  // is in the name of its runtime frames' module, or NULL if the recorder reads none
    struct remedy record, map, frame_pointers;
};

#define USE_DWARF                                                                                                      \
    {                                                                                                                  \
        "Use `perflame record`, or have perf copy the stacks", "perf record --call-graph dwarf …"                    \
    }

#define RECORD_WITH(name, otherwise)                                                                                   \
    {                                                                                                                  \
        "With its default options `perflame record` reads " name " frames. Use that, or else " otherwise,              \
            "perflame record -- …"                                                                                   \
    }

#define JAVA_MAP "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"

enum { PYTHON, DOTNET, NODE };

static const struct runtime runtimes[] = {
    [PYTHON] = {"python",
                "CPython",
                RECORD_WITH("Python", "run Python 3.12 or later with -X perf"),
                {"Have Python 3.12 or later write its perf map", "python3 -X perf …"},
                USE_DWARF},
    [DOTNET] =
        {"dotnet",
         .map = {"Start or attach to it with `perflame record`. For perf, have .NET write its perf map and its jitdump",
                 "export DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2"},
         USE_DWARF},
    [NODE] = {"node",
              "V8",
              RECORD_WITH("JavaScript", "run node with --perf-basic-prof"),
              {"Have node write its perf map", "node --perf-basic-prof …"},
              USE_DWARF},
    {"java",
     "HotSpot",
     RECORD_WITH("Java", "run java with " JAVA_MAP),
     {"Have the JVM write its perf map", "java " JAVA_MAP " …"},
     RECORD_WITH("Java", "run java with -XX:+PreserveFramePointer")},
    {"wasmtime", .map = {"Have wasmtime write its perf map", "wasmtime run --profile=perfmap …"}, USE_DWARF},
    {"", .map = {"Have the runtime write /tmp/perf-PID.map, or name its map", "perflame flame --map FILE …"},
     USE_DWARF},
};

static const struct remedy wasmtime_remedies[] = {
    [WASMTIME_IN_RUST] =
        {"Have the host call profiler(ProfilingStrategy::PerfMap) on wasmtime's Config, and record again",
         "perflame record -- …"},
    [WASMTIME_IN_C] = {"Have the host call wasmtime_config_profiler_set(config, WASMTIME_PROFILING_STRATEGY_PERFMAP), "
                       "and record again",
                       "perflame record -- …"},
    [WASMTIME_IN_PYTHON] =
        {"Have the script set profiler = \"perfmap\" on the wasmtime.Config of its Engine, and record again",
         "perflame record -- …"},
    [WASMTIME_IN_SUBSTRATE] =
        {"Start the node with `perflame record`, or have Substrate's executor write wasmtime's perf map",
         "export WASMTIME_PROFILING_STRATEGY=perfmap"},
};

static enum wasmtime_host host_shown_by(const struct profile *profile, const struct frame *frame)
{
    const char *name = profile_text(profile, frame->name);
    const struct module *module = frame->module == NONE ? NULL : &profile->modules.items[frame->module];
    const char *file = module ? profile_text(profile, module->name) : "";
    if (strstr(name, "sc_executor_wasmtime::"))
        return WASMTIME_IN_SUBSTRATE;
    if (starts_with(file, "_libwasmtime."))
        return WASMTIME_IN_PYTHON;
    if (starts_with(file, "libwasmtime.") || starts_with(name, "wasmtime_func_call"))
        return WASMTIME_IN_C;
    return strstr(name, "wasmtime::") ? WASMTIME_IN_RUST : NO_WASMTIME;
}

uint8_t *find_wasmtime_hosts(const struct profile *profile)
{
    uint8_t *by_module = allocate(profile->modules.count, 1);
    AUTO_FREE uint8_t *by_frame = allocate(profile->frames.count, 1),
                      *by_stack = allocate(profile->stacks.nodes.count, 1);
    for (size_t i = 0; i < profile->frames.count; i++)
        by_frame[i] = (uint8_t)host_shown_by(profile, &profile->frames.items[i]);
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        const struct frame *frame = &profile->frames.items[node.frame];
        by_stack[stack] = MAX(by_stack[node.caller], by_frame[node.frame]);
        if (frame->unnamed && frame->module != NONE)
            by_module[frame->module] = MAX(by_module[frame->module], by_stack[stack]);
    }
    return by_module;
}

static bool is_dotnet_assembly(const struct profile *profile, const struct module *module)
{
    return ends_with(profile_text(profile, module->name), ".dll");
}

bool is_precompiled(const struct profile *profile, const struct module *module)
{
    return is_dotnet_assembly(profile, module) || ends_with(profile_text(profile, module->name), ".cwasm");
}

static const struct runtime *runtime_of(const struct profile *profile, const struct module *module)
{
    const struct runtime *runtime = runtimes;
    while (!starts_with(profile_text(profile, module->language), runtime->process))
        runtime++;
    return runtime;
}

struct read_runtimes find_read_runtimes(const struct profile *profile)
{
    struct read_runtimes read = {0};
    for_each (module, &profile->modules)
        for (size_t i = 0; module->is_runtime && i < COUNT_OF(runtimes); i++)
            if (runtimes[i].reader && strstr(profile_text(profile, module->name), runtimes[i].reader))
                read.bits |= 1U << i;
    return read;
}

static bool was_read(struct read_runtimes read, const struct runtime *runtime)
{
    return read.bits >> (runtime - runtimes) & 1;
}

bool is_read_from_outside(const struct profile *profile, const struct module *module, struct read_runtimes read)
{
    return module->is_runtime || (module->kind == FRAME_JIT && was_read(read, runtime_of(profile, module)));
}

struct remedy runtime_reading_remedy(void)
{
    return (struct remedy){"Nothing mends a resumed virtual thread, or over 1,920 Python frames. Other frames are "
                           "missed when the recorder waits for a CPU, which root's does not",
                           "sudo perflame record …"};
}

struct remedy python_frames_remedy(const struct profile *profile)
{
    return was_read(find_read_runtimes(profile), &runtimes[PYTHON]) ? runtime_reading_remedy()
                                                                    : runtimes[PYTHON].record;
}

static struct remedy jit_naming_remedy(const struct profile *profile, const struct module *module,
                                       enum wasmtime_host host, struct read_runtimes read)
{
    const struct runtime *runtime = runtime_of(profile, module);
    if (is_dotnet_assembly(profile, module))
        return runtimes[DOTNET].map;
    if (runtime == &runtimes[DOTNET] && module->state == MODULE_FOUND && host == NO_WASMTIME)
        return (struct remedy){
            "The rest is .NET's stubs, of which it names only some. It names the most if it is started by the recorder",
            "perflame record -- …"};
    if (module->kind != FRAME_JIT || (host != NO_WASMTIME && !equal_strings(runtime->process, "wasmtime")))
        return wasmtime_remedies[MAX(host, WASMTIME_IN_RUST)];
    // A program may have renamed its process, as node's servers do.
    if (!*runtime->process && was_read(read, &runtimes[NODE]))
        return runtimes[NODE].map;
    return runtime->reader && !was_read(read, runtime) ? runtime->record : runtime->map;
}

#define SEE_RECORDING                                                                                                  \
    {                                                                                                                  \
        "That was settled when this input was made. The recording itself tells more", "perflame doctor perf.data"      \
    }

#define ASK_SERVER "export DEBUGINFOD_URLS=…"

// Returns where debug info comes from, or how to build with it.
static struct remedy debug_info_remedy(const struct profile *profile, const struct module *module, bool finds_package,
                                       struct arena *arena)
{
    static const struct remedy remedies[] = {
        [ORIGIN_UNKNOWN] = SEE_RECORDING,
        [ORIGIN_KERNEL] = {"Give --vmlinux the kernel's debug file, or install its package",
                           "perflame flame --vmlinux FILE …"},
        [ORIGIN_DOTNET] = {"It is .NET's own native code. For Microsoft's builds, dotnet-symbol fetches its debug file",
                           "dotnet-symbol --symbols …"},
        [ORIGIN_DISTRIBUTION] = {"Install its debug package (-dbgsym or -debuginfo), or ask your distribution's server",
                                 ASK_SERVER},
        [ORIGIN_PREBUILT] = {"Get its debug file from where you got it, and name that file's folder",
                             "perflame flame --debug-dir DIR …"},
        [ORIGIN_GO] = {"Build it without -ldflags '-s -w'", "go build …"},
        [ORIGIN_RUST] = {"Give --debug-dir its debug file, or rebuild with symbols",
                         "export CARGO_PROFILE_RELEASE_STRIP=none CARGO_PROFILE_RELEASE_DEBUG=true"},
        [ORIGIN_C] = {"Give --debug-dir its debug file, set DEBUGINFOD_URLS, or rebuild without stripping",
                      "export CFLAGS=-g CXXFLAGS=-g"},
    };
    enum origin origin = origin_of(profile, module);
    const char *path = profile_text(profile, module->key.path),
               *package = origin == ORIGIN_DISTRIBUTION && finds_package ? package_of_file(path, arena) : NULL;
    if (equal_strings(path, "[vdso]"))
        return (struct remedy){"The kernel exports only the vdso's entries. Its debug package may have the rest",
                               ASK_SERVER};
    if (package && equal_strings(package, "libc6"))
        return (struct remedy){"Install its debug info", "sudo apt install libc6-dbg"};
    if (package)
        return (struct remedy){"Set DEBUGINFOD_URLS to your distribution's server, or install its debug info",
                               arena_format(arena, "sudo apt install %s-dbgsym", package)};
    return remedies[origin];
}

struct remedy frame_pointer_remedy(const struct profile *profile, const struct module *module)
{
    const char *advice = "Use `perflame record` or perf's --call-graph dwarf, or rebuild with frame pointers";
    enum origin origin = origin_of(profile, module);
    if (module->kind == FRAME_JIT)
        return runtime_of(profile, module)->frame_pointers;
    if (origin == ORIGIN_RUST)
        return (struct remedy){advice, "export RUSTFLAGS='-C force-frame-pointers=yes'"};
    if (origin == ORIGIN_C)
        return (struct remedy){advice, "export CFLAGS=-fno-omit-frame-pointer CXXFLAGS=-fno-omit-frame-pointer"};
    if (origin == ORIGIN_GO)
        return (struct remedy){"Use `perflame record`, or build its C code with frame pointers",
                               "export CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer'"};
    return (struct remedy)USE_DWARF;
}

struct remedy unwind_table_remedy(const struct profile *profile, const struct module *module)
{
    static const struct remedy remedies[] = {
        [ORIGIN_UNKNOWN] = SEE_RECORDING,
        [ORIGIN_KERNEL] = {"Record with perflame, which keeps the process's own vdso", "perflame record -- …"},
        [ORIGIN_DOTNET] = {"Start or attach to it with perflame, which has .NET describe its code",
                           "perflame record -- …"},
        [ORIGIN_DISTRIBUTION] = {"Its debug info may have the tables. Install that, or ask your distribution's server",
                                 ASK_SERVER},
        [ORIGIN_PREBUILT] = {"It was built without the tables, but may keep frame pointers", "perflame record -g …"},
        [ORIGIN_GO] = {"Go runs on two stacks. Only perflame as root copies both, and even it misses some nested "
                       "callbacks from C",
                       "sudo perflame record …"},
        [ORIGIN_RUST] = {"Rebuild with unwind tables", "export RUSTFLAGS='-C force-unwind-tables=yes'"},
        [ORIGIN_C] = {"Rebuild with unwind tables",
                      "export CFLAGS=-fasynchronous-unwind-tables CXXFLAGS=-fasynchronous-unwind-tables"},
    };
    bool is_go = equal_strings(profile_text(profile, module->language), "Go");
    enum origin origin = is_go ? ORIGIN_GO : origin_of(profile, module);
    return remedies[origin == ORIGIN_KERNEL && module->state == MODULE_FOUND ? ORIGIN_PREBUILT : origin];
}

struct remedy naming_remedy(const struct profile *profile, const struct module *module, enum wasmtime_host host,
                            struct read_runtimes read, bool finds_package, struct arena *arena)
{
    const char *path = profile_text(profile, module->key.path);
    if (module->is_runtime)
        return runtime_reading_remedy();
    if (module->state == MODULE_FOUND && !module->file)
        return (struct remedy)SEE_RECORDING;
    if (equal_strings(profile_text(profile, module->obstacle), file_problem(EACCES)))
        return (struct remedy){"Read the recording as a user who may read that file", "sudo perflame collect …"};
    if (module->kind == FRAME_JIT || is_precompiled(profile, module))
        return jit_naming_remedy(profile, module, host, read);
    if (module->kind == FRAME_KERNEL)
        return (struct remedy){"Give --kallsyms a copy of the recorded machine's /proc/kallsyms, or run there",
                               "sudo perflame collect …"};
    if (module->state == MODULE_MISSING && module->obstacle)
        return (struct remedy){"If a runtime loads code from it, have that write its perf map, and name the map",
                               "perflame flame --map FILE …"};
    if (module->state != MODULE_FOUND && (starts_with(path, "/memfd:") || equal_strings(path, "[vdso]")))
        return (struct remedy){
            "It was only in the process's memory. `perflame record` keeps a copy, where it may read that",
            "sudo perflame record …"};
    if (module->state != MODULE_FOUND)
        return (struct remedy){"Give --symfs a folder that holds the recorded files, or run where they still are",
                               "perflame collect …"};
    return debug_info_remedy(profile, module, finds_package, arena);
}

struct remedy line_remedy(const struct profile *profile, struct arena *arena)
{
    AUTO_FREE uint64_t *weights = allocate(profile->modules.count + 1, sizeof *weights);
    uint32_t heaviest = NONE;
    for_each (sample, &profile->samples) {
        uint32_t module =
            sample->key.stack == EMPTY_STACK ? NONE : profile_top_frame(profile, sample->key.stack)->module;
        if (module != NONE && (weights[module] += sample->amount.count) > (heaviest == NONE ? 0 : weights[heaviest]))
            heaviest = module;
    }
    if (heaviest == NONE)
        return (struct remedy)SEE_RECORDING;
    const struct module *module = &profile->modules.items[heaviest];
    if (module->kind == FRAME_JIT)
        return (struct remedy){"A perf map has no lines. perflame reads those of Python, Java and JavaScript",
                               "perflame record -- …"};
    return module->state == MODULE_FOUND
               ? debug_info_remedy(profile, module, true, arena)
               : naming_remedy(profile, module, NO_WASMTIME, find_read_runtimes(profile), true, arena);
}
