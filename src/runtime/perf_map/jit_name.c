#include "runtime/perf_map/jit_name.h"

#include "runtime/perf_map/script_name.h"

// Returns what follows the kind and the mark of the tier, or NULL. WebAssembly's functions have a kind, but no mark.
static const char *skip_v8_tier(const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (starts_with(name, kinds[i])) {
            name += strlen(kinds[i]);
            // Code that is specialized to its closure has a prime. A function that cannot be optimized has no mark.
            name += *name && strchr("~^+*", *name);
            return name + (*name == '\'');
        }
    }
    return NULL;
}

bool jit_name_is_unoptimized_v8(const char *name)
{
    const char *rest = skip_v8_tier(name);
    return rest && (rest[-1] == '~' || rest[-1] == '^');
}

// Cuts ":NUMBER" off the end, and returns the number, or 0 if there is none.
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

// Both a function's name and a path may have spaces, but most paths start in a way that tells.
static char *find_v8_separator(char *text)
{
    for (char *space = text; (space = strchr(space, ' ')); space++)
        if (space[1] == '/' || starts_with(space + 1, "file://") || starts_with(space + 1, "node:"))
            return space;
    return strrchr(text, ' ');
}

// The text is "FUNCTION FILE:LINE:COLUMN". Older versions leave out the column.
static bool add_v8_name(text_buffer *text, const char *rest)
{
    AUTO_FREE char *function = format_string("%s", rest);
    uint32_t last = cut_number(function), line = cut_number(function);
    char *separator = find_v8_separator(function);
    if (!last || !separator)
        return false;
    *separator = '\0';
    script_name_add(text, *function ? function : ANONYMOUS_FUNCTION, script_path(separator + 1),
                    *function ? 0 : (line ? line : last), 0);
    return true;
}

// The text is "QUALIFIED.NAME:FILE".
static bool add_python_name(text_buffer *text, const char *rest)
{
    const char *colon = strchr(rest, ':');
    if (!colon)
        return false;
    AUTO_FREE char *function = format_string("%.*s", (int)(colon - rest), rest);
    script_name_add(text, function, colon + 1, 0, 0);
    return true;
}

// The text is "TYPE [ASSEMBLY] CLASS::METHOD(PARAMETERS)[TIER]".
static bool add_dotnet_name(text_buffer *text, const char *name)
{
    const char *tier = strrchr(name, '[');
    if (!tier || tier == name || tier[-1] != ')' || !ends_with(name, "]") || !strstr(name, "] ") || !strstr(name, "::"))
        return false;
    text_append(text, name, (size_t)(tier - name));
    return true;
}

bool jit_name_add_script(text_buffer *text, const char *name)
{
    if (starts_with(name, PYTHON_TRAMPOLINE))
        return add_python_name(text, name + strlen(PYTHON_TRAMPOLINE));
    const char *rest = skip_v8_tier(name);
    return rest ? add_v8_name(text, rest) : add_dotnet_name(text, name);
}
