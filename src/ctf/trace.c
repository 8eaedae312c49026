#include "ctf/trace.h"

#include "base/file.h"
#include "base/text.h"
#include "ctf/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

static bool is_own_name(const char *name)
{
    static const char *const patterns[] = {"metadata", "perf_stream_*", CTF_SYMBOLS,
                                           "kallsyms", "perf-*.map",    "jit-*.dump"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

// Counts the entries of a folder that we would not have written, and removes the others if asked.
static size_t sweep_folder(const char *path, bool removes)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno != ENOENT;
    size_t strangers = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!is_own_name(entry->d_name))
            strangers += !equal_strings(entry->d_name, ".") && !equal_strings(entry->d_name, "..");
        else if (removes)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    if (removes)
        rmdir(path);
    return strangers;
}

static size_t sweep(const char *path, bool removes)
{
    char *symbols = format_string("%s/" CTF_SYMBOLS, path);
    struct stat status;
    size_t strangers = lstat(symbols, &status) != 0 ? 0 : S_ISDIR(status.st_mode) ? sweep_folder(symbols, removes) : 1;
    free(symbols);
    return strangers + sweep_folder(path, removes);
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && readdir(folder))
        count++;
    return folder && closedir(folder) == 0 && count <= 2;
}

static bool may_be_replaced(const char *path)
{
    struct file metadata;
    if (!file_open(&metadata, path, "metadata"))
        return is_empty(path);
    bool is_ours = is_own_metadata(metadata.bytes);
    file_close(&metadata);
    return is_ours && !sweep(path, false);
}

static bool fail_to_write(const struct ctf_trace *trace, struct error *error)
{
    return fail(error, "%s: cannot write it: %s", trace->name,
                errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

// An empty folder beside the trace, as a string to free(); or NULL.
static char *make_spare_folder(const struct ctf_trace *trace)
{
    char *parent = directory_name(trace->path), *spare = NULL;
    errno = EEXIST;
    for (unsigned attempt = 0; !spare && errno == EEXIST && attempt < 1000; attempt++) {
        spare = format_string("%s/.perflame-%d-%u.tmp", parent, getpid(), attempt);
        if (mkdir(spare, 0700) != 0) {
            free(spare);
            spare = NULL;
        }
    }
    free(parent);
    return spare;
}

bool ctf_trace_open(struct ctf_trace *trace, const char *path, struct error *error)
{
    *trace = (struct ctf_trace){.name = path, .path = realpath(path, NULL)};
    if (trace->path && !may_be_replaced(trace->path))
        return fail(error,
                    "%s: it exists, and is not just a trace that perflame wrote. Remove it, or give -o another name",
                    path);
    if (!trace->path)
        trace->path = copy_string(path);
    while (ends_with(trace->path, "/"))
        trace->path[strlen(trace->path) - 1] = 0;
    return (trace->staging = make_spare_folder(trace)) || fail_to_write(trace, error);
}

bool ctf_trace_add(const struct ctf_trace *trace, const char *name, void (*write)(FILE *stream, void *context),
                   void *context, struct error *error)
{
    char *path = format_string("%s/%s", trace->staging, name), *folder = directory_name(path);
    FILE *stream = mkdir(folder, 0777) == 0 || errno == EEXIST ? fopen(path, "wxe") : NULL;
    free(folder);
    free(path);
    if (!stream)
        return fail_to_write(trace, error);
    write(stream, context);
    bool written = !ferror(stream);
    return (fclose(stream) == 0 && written) || fail_to_write(trace, error);
}

bool ctf_trace_commit(struct ctf_trace *trace, struct error *error)
{
    char *old = NULL;
    bool placed = rename(trace->staging, trace->path) == 0;
    if (!placed && (errno == ENOTEMPTY || errno == EEXIST) && (old = make_spare_folder(trace)) &&
        rename(trace->path, old) == 0 && !(placed = rename(trace->staging, trace->path) == 0))
        rename(old, trace->path);
    if (!placed)
        fail_to_write(trace, error);
    if (old && placed)
        sweep(old, true);
    else if (old)
        rmdir(old);
    free(old);
    return placed;
}

void ctf_trace_close(struct ctf_trace *trace)
{
    if (trace->staging)
        sweep(trace->staging, true);
    free(trace->staging);
    free(trace->path);
}
