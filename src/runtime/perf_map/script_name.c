#include "runtime/perf_map/script_name.h"

#include <unistd.h>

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

// Returns where the name of the folder begins that the part of the path at `part` is in, or else `part`.
static const char *with_folder(const char *file, const char *part)
{
    if (part > file + 1)
        for (part--; part > file && part[-1] != '/';)
            part--;
    return part;
}

// Whether the folder that ends at `end` has the file, as the process sees it. One that has exited most likely saw ours.
static bool folder_has(uint32_t pid, const char *folder, const char *end, const char *name)
{
    AUTO_FREE char *root = format_string("/proc/%u/root", pid);
    AUTO_FREE char *path =
        format_string("%s%.*s%s", access(root, F_OK) == 0 ? root : "", (int)(end - folder), folder, name);
    return access(path, F_OK) == 0;
}

static const char *path_in_project(const char *file, uint32_t pid)
{
    const char *part = base_name(file);
    if (ends_with(file, ".py")) {
        while (part > file + 1 && folder_has(pid, file, part, "__init__.py"))
            part = with_folder(file, part);
        return part;
    }
    for (; part > file + 1; part = with_folder(file, part))
        if (folder_has(pid, file, part, "package.json"))
            return part;
    return base_name(file);
}

static const char *short_path(const char *file, uint32_t pid)
{
    const char *name = path_in_packages(file);
    if (name || starts_with(file, "node:"))
        return name ? name : file;
    name = pid && *file == '/' ? path_in_project(file, pid) : base_name(file);
    // These files are known by their folders.
    return starts_with(name, "__init__.") || starts_with(name, "index.") ? with_folder(file, name) : name;
}

void script_name_add(text_buffer *name, const char *function, const char *file, uint32_t line, uint32_t pid)
{
    text_add(name, function);
    if (file && *file)
        text_format(name, line ? " (%s:%u)" : " (%s)", short_path(file, pid), line);
}
