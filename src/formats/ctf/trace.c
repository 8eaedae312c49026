#include "formats/ctf/trace.h"

#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "formats/ctf/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

static bool is_own_name(const char *name)
{
    static const char *const patterns[] = {"metadata", "perf_stream_*", "kallsyms", "perf-*.map", "jit-*.dump"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

// Whether a folder has an entry that we would not have written.
static bool has_foreign_files(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno != ENOENT;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (equal_strings(name, ".") || equal_strings(name, ".."))
            continue;
        struct stat status;
        bool is_symbols = equal_strings(name, CTF_SYMBOLS);
        AUTO_FREE char *inner = format_string("%s/%s", path, name);
        found = lstat(inner, &status) != 0 || (is_symbols ? !S_ISDIR(status.st_mode) || has_foreign_files(inner)
                                                          : S_ISDIR(status.st_mode) || !is_own_name(name));
    }
    closedir(folder);
    return found;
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
    CLEANUP(file_close) struct file metadata = {0};
    if (!file_open(&metadata, path, "metadata"))
        return is_empty(path);
    return ctf_is_own_metadata(metadata.bytes) && !has_foreign_files(path);
}

static bool check_place(const struct ctf_trace *trace, struct error *error)
{
    return lstat(trace->path, &(struct stat){0}) != 0 || may_be_replaced(trace->path) ||
           fail_as(error, ERROR_CANNOT_WRITE,
                   "%s: it exists, and is not just a trace that perflame wrote. Remove it" CLI_ONLY(
                       ", or give -o another name"),
                   trace->name);
}

bool ctf_trace_open(struct ctf_trace *trace, const char *path, struct error *error)
{
    *trace = (struct ctf_trace){.name = path, .path = realpath(path, NULL)};
    if (!trace->path)
        trace->path = copy_string(path);
    while (ends_with(trace->path, "/") && trace->path[1])
        trace->path[strlen(trace->path) - 1] = 0;
    if (!check_place(trace, error))
        return false;
    AUTO_FREE char *parent = directory_name(trace->path);
    if (scratch_folder_create(&trace->scratch, parent))
        trace->staging = format_string("%s/new", trace->scratch.path);
    return (trace->staging && mkdir(trace->staging, 0700) == 0) || fail_to_write(error, trace->name);
}

bool ctf_trace_add(const struct ctf_trace *trace, const char *name, void (*write)(FILE *stream, void *context),
                   void *context, struct error *error)
{
    AUTO_FREE char *path = format_string("%s/%s", trace->staging, name), *folder = directory_name(path);
    FILE *stream = mkdir(folder, 0777) == 0 || errno == EEXIST ? fopen(path, "wxe") : NULL;
    if (!stream)
        return fail_to_write(error, trace->name);
    write(stream, context);
    bool written = output_flush(stream);
    return (fclose(stream) == 0 && written) || fail_to_write(error, trace->name);
}

bool ctf_trace_commit(struct ctf_trace *trace, struct error *error)
{
    if (!check_place(trace, error)) // the place may have changed since the trace was opened
        return false;
    // No signal may end the process while the trace that is being replaced lies in the scratch folder.
    sigset_t before = block_all_signals();
    AUTO_FREE char *old = format_string("%s/old", trace->scratch.path);
    bool had_one = rename(trace->path, old) == 0;
    bool placed =
        ((had_one || errno == ENOENT) && rename(trace->staging, trace->path) == 0) || fail_to_write(error, trace->name);
    if (had_one && !placed)
        rename(old, trace->path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return placed;
}

void ctf_trace_close(struct ctf_trace *trace)
{
    scratch_folder_remove(&trace->scratch);
    free(trace->staging);
    free(trace->path);
}
