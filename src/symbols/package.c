#include "symbols/package.h"

#include "base/file.h"
#include "base/text.h"

#include <glob.h>

static bool lists(struct bytes list, const char *path)
{
    AUTO_FREE char *line = format_string("\n%s\n", path);
    return list.size && memmem(list.data, list.size, line, strlen(line));
}

char *package_of_file(const char *path)
{
    // A package may know /usr/lib as /lib.
    const char *alias = starts_with(path, "/usr/") ? path + strlen("/usr") : path;
    char *package = NULL;
    CLEANUP(globfree) glob_t found = {0};
    if (alias != path || starts_with(path, "/lib") || starts_with(path, "/bin") || starts_with(path, "/sbin"))
        glob("/var/lib/dpkg/info/*.list", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !package; i++) {
        const char *name = base_name(found.gl_pathv[i]);
        CLEANUP(file_close) struct file list = {0};
        if (file_open(&list, NULL, found.gl_pathv[i]) && (lists(list.bytes, path) || lists(list.bytes, alias)))
            package = format_string("%.*s", (int)MIN(strcspn(name, ":"), strlen(name) - strlen(".list")), name);
    }
    return package;
}
