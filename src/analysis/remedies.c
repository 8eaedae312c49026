#include "analysis/remedies.h"

#include "base/text.h"

struct runtime {
    const char *process; // how its name starts
    struct remedy map, frame_pointers;
};

#define USE_DWARF                                                                                                      \
    {                                                                                                                  \
        "Use `perflame record`, or have perf copy the stacks", "perf record --call-graph dwarf …"                    \
    }

static const struct runtime runtimes[] = {
    {"node", {"Have node write its perf map", "node --perf-basic-prof …"}, USE_DWARF},
    {"java",
     {"Have the JVM write its perf map",
      "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer …"},
     {"Have the JVM keep frame pointers", "java -XX:+PreserveFramePointer …"}},
    {"python", {"Have Python 3.12 or later write its perf map", "python3 -X perf …"}, USE_DWARF},
    {"dotnet", {"Have .NET write its perf map", "export DOTNET_PerfMapEnabled=1"}, USE_DWARF},
    {"wasmtime", {"Have wasmtime write its perf map", "wasmtime run --profile=perfmap …"}, USE_DWARF},
    {"",
     {"Have the runtime write /tmp/perf-PID.map, or name its map with --map. For a host that embeds wasmtime",
      "export WASMTIME_PROFILING_STRATEGY=perfmap"},
     USE_DWARF},
};

static const struct runtime *runtime_of(const struct profile *profile, const struct module *module)
{
    const struct runtime *runtime = runtimes;
    while (!starts_with(profile_text(profile, module->language), runtime->process))
        runtime++;
    return runtime;
}

static bool is_written_in(const struct profile *profile, const struct module *module, const char *language)
{
    return equal_strings(profile_text(profile, module->language), language);
}

static bool is_from_distribution(const struct profile *profile, const struct module *module)
{
    const char *path = profile_text(profile, module->key.path);
    return starts_with(path, "/usr/lib") || starts_with(path, "/usr/bin") || starts_with(path, "/lib");
}

struct remedy frame_pointer_remedy(const struct profile *profile, const struct module *module)
{
    if (module->kind == FRAME_JIT)
        return runtime_of(profile, module)->frame_pointers;
    if (is_from_distribution(profile, module) || is_written_in(profile, module, "Go"))
        return (struct remedy)USE_DWARF;
    const char *advice = "Use `perflame record` or perf's --call-graph dwarf, or rebuild with frame pointers";
    if (is_written_in(profile, module, "Rust"))
        return (struct remedy){advice, "export RUSTFLAGS='-C force-frame-pointers=yes'"};
    return (struct remedy){advice, "export CFLAGS=-fno-omit-frame-pointer CXXFLAGS=-fno-omit-frame-pointer"};
}

struct remedy unwind_table_remedy(const struct profile *profile, const struct module *module)
{
    if (is_from_distribution(profile, module))
        return (struct remedy){"Its debug info may have the tables. Install that, or ask your distribution's server",
                               "export DEBUGINFOD_URLS=…"};
    if (is_written_in(profile, module, "Rust"))
        return (struct remedy){"Rebuild with unwind tables", "export RUSTFLAGS='-C force-unwind-tables=yes'"};
    return (struct remedy){"Rebuild with unwind tables",
                           "export CFLAGS=-fasynchronous-unwind-tables CXXFLAGS=-fasynchronous-unwind-tables"};
}

struct remedy naming_remedy(const struct profile *profile, const struct module *module, struct arena *arena)
{
    const char *package = profile_text(profile, module->package);
    if (module->state == MODULE_FOUND && !module->file) // the input came with its names
        return (struct remedy){"Its names were looked up when this input was made. The recording itself tells more",
                               "perflame doctor perf.data"};
    if (module->kind == FRAME_JIT)
        return runtime_of(profile, module)->map;
    if (module->kind == FRAME_KERNEL)
        return (struct remedy){"Give --kallsyms a copy of the recorded machine's /proc/kallsyms, or run there",
                               "sudo perflame collect …"};
    if (module->state != MODULE_FOUND)
        return (struct remedy){"Give --symfs a folder that holds the recorded files, or run where they still are",
                               "perflame collect …"};
    if (equal_strings(package, "libc6") ||
        equal_strings(base_name(profile_text(profile, module->key.path)), "libc.so.6"))
        return (struct remedy){"Install its debug info", "sudo apt install libc6-dbg"};
    if (*package)
        return (struct remedy){"Set DEBUGINFOD_URLS to your distribution's server, or install its debug info",
                               arena_format(arena, "sudo apt install %s-dbgsym", package)};
    if (is_written_in(profile, module, "Rust"))
        return (struct remedy){"Give --debug-dir its debug file, or rebuild with symbols",
                               "export CARGO_PROFILE_RELEASE_STRIP=none CARGO_PROFILE_RELEASE_DEBUG=true"};
    return (struct remedy){"Give --debug-dir its debug file, set DEBUGINFOD_URLS, or rebuild without stripping",
                           "export CFLAGS=-g CXXFLAGS=-g"};
}
