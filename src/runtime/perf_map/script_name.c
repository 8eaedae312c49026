#include "runtime/perf_map/script_name.h"

// Returns what follows the last folder that holds packages, or NULL.
static const char *path_in_packages(const char *file)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/", "/node_modules/", "/lib/python3."};
    const char *rest = NULL;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        for (const char *found = file; (found = strstr(found, folders[i])); found++) {
            const char *slash = strchr(found + strlen(folders[i]) - 1, '/');
            rest = slash && (!rest || slash >= rest) ? slash + 1 : rest;
        }
    }
    return rest;
}

static const char *short_path(const char *file)
{
    const char *name = path_in_packages(file);
    if (name || starts_with(file, "node:"))
        return name ? name : file;
    name = base_name(file);
    // These files are known by their folders.
    if (name > file + 1 && (starts_with(name, "__init__.") || starts_with(name, "index.")))
        for (name--; name > file && name[-1] != '/';)
            name--;
    return name;
}

void script_name_add(text_buffer *name, const char *function, const char *file, uint32_t line)
{
    text_add(name, function);
    if (file && *file)
        text_format(name, line ? " (%s:%u)" : " (%s)", short_path(file), line);
}
