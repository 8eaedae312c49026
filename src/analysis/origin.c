#include "analysis/origin.h"

#include "base/file.h"
#include "base/text.h"

#include <glob.h>

static bool is_system_path(const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/usr/share/",
                                          "/lib",     "/bin/",     "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (starts_with(path, folders[i]))
            return true;
    return false;
}

static bool is_prebuilt(const char *path)
{
    static const char *const parts[] = {"/site-packages/", "/dist-packages/", "/node_modules/", "/nix/store/",
                                        "/snap/",          "/.rustup/",       "/rustup/",       "/conda",
                                        "/.conda",         "/miniconda",      "/anaconda",      "/miniforge",
                                        "/mamba",          "/micromamba",     "/jdk",           "/jre"};
    static const char *const names[] = {"node", "libnode.", "libjvm.", "libjava.", "python", "libpython"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(path, parts[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(base_name(path), names[i]) && strchr(".0123456789s", base_name(path)[strlen(names[i])]))
            return true;
    return false;
}

enum origin origin_of(const struct profile *profile, const struct module *module)
{
    const char *path = profile_text(profile, module->key.path), *language = profile_text(profile, module->language);
    if (module->kind == FRAME_KERNEL || equal_strings(path, "[vdso]"))
        return ORIGIN_KERNEL;
    if (module->state == MODULE_FOUND && !module->file)
        return ORIGIN_UNKNOWN;
    if (strstr(path, "/Microsoft.NETCore.App/") || strstr(path, "/host/fxr/") || ends_with(path, "/dotnet/dotnet") ||
        ends_with(path, ".dll"))
        return ORIGIN_DOTNET;
    if (is_system_path(path))
        return ORIGIN_DISTRIBUTION;
    if (is_prebuilt(path))
        return ORIGIN_PREBUILT;
    return equal_strings(language, "Go") ? ORIGIN_GO : equal_strings(language, "Rust") ? ORIGIN_RUST : ORIGIN_C;
}

static bool lists(struct bytes list, const char *path)
{
    AUTO_FREE char *line = format_string("\n%s\n", path);
    return list.size && memmem(list.data, list.size, line, strlen(line));
}

const char *package_of_file(const char *path, struct arena *arena)
{
    // A package may know /usr/lib as /lib.
    const char *alias = starts_with(path, "/usr/") ? path + strlen("/usr") : path;
    const char *package = NULL;
    CLEANUP(globfree) glob_t found = {0};
    if (is_system_path(path))
        glob("/var/lib/dpkg/info/*.list", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !package; i++) {
        const char *name = base_name(found.gl_pathv[i]);
        CLEANUP(file_close) struct file list = {0};
        if (file_open(&list, NULL, found.gl_pathv[i]) && (lists(list.bytes, path) || lists(list.bytes, alias)))
            package = arena_format(arena, "%.*s", (int)MIN(strcspn(name, ":"), strlen(name) - strlen(".list")), name);
    }
    return package;
}
