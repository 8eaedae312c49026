#include "base/output_file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_FILES "/proc/self/fd"

// Gives a hidden name beside the output to a nameless file, or to a new one if that is -1. Returns the file, or -1.
static int name_staging(struct output_file *output, int nameless)
{
    AUTO_FREE char *directory = directory_name(output->path), *source = format_string(OWN_FILES "/%d", nameless);
    int descriptor = -1;
    errno = EEXIST;
    for (unsigned attempt = 0; descriptor < 0 && errno == EEXIST && attempt < 1000; attempt++) {
        free(output->staging);
        output->staging = format_string("%s/.perflame-%d-%u.tmp", directory, getpid(), attempt);
        if (nameless < 0)
            descriptor = open(output->staging, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        else if (linkat(AT_FDCWD, source, AT_FDCWD, output->staging, AT_SYMLINK_FOLLOW) == 0)
            descriptor = nameless;
    }
    if (descriptor < 0) {
        free(output->staging);
        output->staging = NULL;
    }
    return descriptor;
}

// Where the file system allows, the file has no name until it is whole, so that a signal leaves nothing behind.
static FILE *open_staging(struct output_file *output, const struct stat *replaced)
{
    AUTO_FREE char *directory = directory_name(output->path);
    int descriptor = access(OWN_FILES, X_OK) == 0 ? open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (descriptor < 0 && (descriptor = name_staging(output, -1)) < 0)
        return NULL;
    if (replaced)
        fchmod(descriptor, replaced->st_mode & 0777);
    return fdopen(descriptor, "w");
}

bool fail_to_write(struct error *error, const char *name)
{
    return fail_as(error, ERROR_CANNOT_WRITE, "%s: cannot write it: %s", name,
                   errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

static bool check_opened(struct output_file *output, struct error *error)
{
    if (output->stream)
        return true;
    fail_to_write(error, output->name);
    output_discard(output);
    return false;
}

bool output_open_plain(struct output_file *output, const char *path, struct error *error)
{
    *output = (struct output_file){.name = path, .path = copy_string(path)};
    output->stream = open_staging(output, NULL);
    return check_opened(output, error);
}

bool output_open(struct output_file *output, const char *path, struct error *error)
{
    *output = (struct output_file){.name = path};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (equal_strings(path, "-") || equal_strings(path, "/dev/stdout")) {
        output->name = "standard output";
        output->stream = stdout;
    } else if (exists && !S_ISREG(status.st_mode)) {
        output->stream = fopen(path, "we");
    } else {
        char *target = realpath(path, NULL);
        output->path = target ? target : copy_string(path);
        output->stream = open_staging(output, exists ? &status : NULL);
    }
    return check_opened(output, error);
}

bool output_flush(FILE *stream)
{
    if (fflush(stream) != 0)
        return false;
    if (!ferror(stream))
        return true;
    // A stream does not keep the cause of an earlier failure, but one more write meets it again.
    if (write(fileno(stream), "\n", 1) == 1)
        errno = EIO;
    return false;
}

bool output_commit(struct output_file *output, struct error *error)
{
    bool written = output_flush(output->stream);
    if (written && output->path && !output->staging)
        written = name_staging(output, fileno(output->stream)) >= 0;
    if (written && output->stream != stdout) {
        written = fclose(output->stream) == 0;
        output->stream = NULL;
    }
    if (written && output->staging && (written = rename(output->staging, output->path) == 0)) {
        free(output->staging);
        output->staging = NULL;
    }
    if (!written)
        fail_to_write(error, output->name);
    output_discard(output);
    return written;
}

void output_discard(struct output_file *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->staging)
        unlink(output->staging);
    free(output->staging);
    free(output->path);
    *output = (struct output_file){0};
}
