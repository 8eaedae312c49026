#include "record/tracefs.h"

#include "base/file.h"
#include "base/system.h"
#include "formats/perf/tracepoints.h"

#include <glob.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static int mount_privately(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return -1;
}

static bool find_tracefs(struct tracefs *tracefs)
{
    static const char *const places[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    for (size_t i = 0; i < COUNT_OF(places) && !tracefs->path; i++)
        if (access(places[i], R_OK | X_OK) == 0)
            tracefs->path = copy_string(places[i]);
    if (!tracefs->path && (tracefs->private_mount = mount_privately()) > 0)
        tracefs->path = format_string("/proc/self/fd/%d/events", tracefs->private_mount);
    return tracefs->path != NULL;
}

// Returns the path of one of a tracepoint's files, as a string to free().
static char *file_of(const struct tracefs *tracefs, const char *name, const char *file)
{
    size_t system = strcspn(name, ":");
    return format_string("%s/%.*s/%s/%s", tracefs->path, (int)system, name, name + system + (name[system] == ':'),
                         file);
}

bool tracefs_match(struct tracefs *tracefs, const char *pattern, string_vector *names, struct error *error)
{
    if (!find_tracefs(tracefs))
        return fail(
            error,
            "%s: tracepoints cannot be listed, as /sys/kernel/tracing is not mounted or not readable. Run as root",
            pattern);
    AUTO_FREE char *paths = file_of(tracefs, pattern, "id");
    CLEANUP(globfree) glob_t found = {0};
    glob(paths, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *inside = found.gl_pathv[i] + strlen(tracefs->path) + 1;
        char *name = format_string("%.*s", (int)(strlen(inside) - strlen("/id")), inside);
        name[strcspn(name, "/")] = ':';
        vector_push(names, name);
    }
    return found.gl_pathc > 0 ||
           fail(error, "%s: this kernel has no such event or tracepoint. `perflame list` shows those it has", pattern);
}

uint64_t tracefs_id(const struct tracefs *tracefs, const char *name)
{
    AUTO_FREE char *path = file_of(tracefs, name, "id");
    long id = read_number_file(path, 0);
    return (uint64_t)id;
}

// Frees the path, and returns the file's text to free(). That is empty if the file cannot be read.
static char *text_of(char *path)
{
    char *text = read_text_file("%s", path);
    free(path);
    return text ? text : copy_string("");
}

void put_tracing_data(byte_buffer *feature, const struct tracefs *tracefs, const string_vector *names)
{
    AUTO_FREE char *page = text_of(format_string("%s/header_page", tracefs->path));
    AUTO_FREE char *event = text_of(format_string("%s/header_event", tracefs->path));
    put_tracing_head(feature, page, event, names->count);
    for_each (name, names) {
        AUTO_FREE char *format = text_of(file_of(tracefs, *name, "format"));
        put_tracing_format(feature, *name, format);
    }
    put_tracing_end(feature);
}

void tracefs_close(struct tracefs *tracefs)
{
    if (tracefs->private_mount > 0)
        close(tracefs->private_mount);
    free(tracefs->path);
}
