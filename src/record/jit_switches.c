#include "record/jit_switches.h"

#include <sys/statvfs.h>

#define DOTNET_VARIABLE "DOTNET_PerfMapEnabled"

// .NET also takes its variables by their old prefix.
static bool has_dotnet_setting(const char *name)
{
    AUTO_FREE char *present = format_string("DOTNET_%s", name), *old = format_string("COMPlus_%s", name);
    return getenv(present) || getenv(old);
}

// A jitdump has all that a map has, and precompiled code too. But .NET gives it up if it cannot map it as code.
static void choose_for_dotnet(struct jit_switches *switches)
{
    const char *folder = getenv("DOTNET_PerfMapJitDumpPath");
    struct statvfs mount;
    switches->asks_dotnet_for_map = statvfs(folder ? folder : "/tmp", &mount) == 0 && mount.f_flag & ST_NOEXEC;
    vector_push(&switches->settings, switches->asks_dotnet_for_map ? DOTNET_VARIABLE "=3" : DOTNET_VARIABLE "=2");
    // Unless stubs are reported one by one, .NET 10 tries to copy memory that it has only reserved, and gives up too.
    if (!has_dotnet_setting("PerfMapStubGranularity"))
        vector_push(&switches->settings, "DOTNET_PerfMapStubGranularity=2");
}

void jit_switches_choose(struct jit_switches *switches)
{
    switches->is_set[JIT_DOTNET] = !has_dotnet_setting("PerfMapEnabled");
    switches->is_set[JIT_WASMTIME] = !getenv(WASMTIME_VARIABLE);
    if (switches->is_set[JIT_DOTNET])
        choose_for_dotnet(switches);
    if (switches->is_set[JIT_WASMTIME])
        vector_push(&switches->settings, WASMTIME_VARIABLE "=perfmap");
}

void jit_switches_tell(struct jit_switches *switches, enum jit_runtime runtime)
{
    static const char *const notices[] = {
        [JIT_DOTNET] = DOTNET_VARIABLE " so that .NET code", [JIT_WASMTIME] = WASMTIME_VARIABLE " so that WebAssembly"};
    if (!switches->was_told[runtime])
        switches->logger->notice("set %s has names (--no-jit leaves it alone)", notices[runtime]);
    switches->was_told[runtime] = true;
}

void jit_switches_ask(struct jit_switches *switches, const index_vector *processes)
{
    for_each (pid, processes) {
        struct dotnet_request request;
        const char *problem;
        bool is_asked = dotnet_request_begin(&request, *pid, &problem);
        if (is_asked)
            vector_push(&switches->requests, request);
        if (problem)
            switches->logger->warning("the .NET process %u cannot name its code: %s. Start it under `perflame record`",
                                      *pid, problem);
        else if (is_asked)
            switches->logger->notice("asked the .NET process %u to name its code (--no-jit leaves it alone)", *pid);
    }
}

struct dotnet_request *jit_switches_request_of(const struct jit_switches *switches, uint32_t pid)
{
    for_each (request, &switches->requests)
        if (request->pid == pid)
            return request;
    return NULL;
}

void jit_switches_close(struct jit_switches *switches, bool has_recording)
{
    for_each (request, &switches->requests)
        dotnet_request_end(request, request->is_saved || !has_recording);
    vector_free(&switches->requests);
    vector_free(&switches->settings);
}
