#include "record/program_search.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

// `found` gets the path, to free(), of a program that is on the PATH.
static int search(const char *name, char **found)
{
    struct stat status;
    if (strchr(name, '/'))
        return access(name, X_OK) != 0 ? errno : stat(name, &status) == 0 && S_ISDIR(status.st_mode) ? EACCES : 0;
    const char *variable = getenv("PATH");
    char *folders = copy_string(variable ? variable : "/bin:/usr/bin"), *rest = folders;
    int failure = ENOENT;
    for (const char *folder; failure && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = format_string("%s/%s", *folder ? folder : ".", name);
        if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            failure = access(path, X_OK) == 0 ? 0 : EACCES;
        *found = failure ? NULL : copy_string(path);
    }
    free(folders);
    return failure;
}

int program_search(const char *name)
{
    AUTO_FREE char *path = NULL;
    return search(name, &path);
}

char *program_find(const char *name)
{
    char *path = NULL;
    return search(name, &path) == 0 && !path ? copy_string(name) : path;
}

int program_explain_failure(const char *name, int error_number, struct error *error)
{
    // execvp() says EACCES for a missing program too, if a folder on the PATH cannot be searched.
    if (error_number == EACCES && program_search(name) == ENOENT)
        error_number = ENOENT;
    error_set(error, "cannot run %s: %s", name,
              error_number != ENOENT      ? strerror(error_number)
              : program_search(name) == 0 ? "its interpreter is missing. Check its first line, or its ELF loader"
                                          : "no such program. Check its name, or give its path");
    return error_number == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}
