#include "record/jit_switches.h"

#include "base/text.h"

static const struct {
    const char *variable, *value;
    const char *sign; // in a list of options, shows that the user has seen to it; NULL if the variable is no list
} runtimes[] = {
    {"WASMTIME_PROFILING_STRATEGY", "perfmap", NULL}, {"DOTNET_PerfMapEnabled", "3", NULL}, // a map, and no jitdump
};

void jit_switches_choose(struct jit_switches *switches, char *const *command)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        const char *own = getenv(runtimes[i].variable), *sign = runtimes[i].sign;
        bool seen_to = own && (!sign || strstr(own, sign));
        switches->user_wants_maps |=
            seen_to && (sign || equal_strings(own, runtimes[i].value) || equal_strings(own, "1"));
        for (char *const *word = command; *word && sign; word++)
            switches->user_wants_maps |= strstr(*word, sign) != NULL;
        if (!seen_to)
            vector_push(&switches->settings, arena_format(&switches->arena, "%s=%s%s%s", runtimes[i].variable,
                                                          runtimes[i].value, own ? " " : "", own ? own : ""));
    }
}

void jit_switches_free(struct jit_switches *switches)
{
    vector_free(&switches->settings);
    arena_free(&switches->arena);
}
