#include "record/output.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

bool record_output_create(struct record_output *output, const char *path, struct error *error)
{
    *output = (struct record_output){.descriptor = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode))
        return fail(error, "%s: it is a folder or a pipe. Give -o the name of a file", path);
    if ((output->is_device = exists && S_ISCHR(status.st_mode))) {
        output->path = copy_string(path);
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        output->path = format_string("%s.XXXXXX", path);
        output->descriptor = mkostemp(output->path, O_CLOEXEC); // for its owner alone
        if ((output->is_staged = output->descriptor >= 0))
            flock(output->descriptor, LOCK_EX | LOCK_NB);
    }
    return output->descriptor >= 0 || fail_to_write(error, path);
}

// Returns false if the file is another recorder's. Sets `lock` to a descriptor to close, or to -1. While that is open,
// other recorders take the file for ours.
static bool claim(const char *path, uint64_t start_time, bool if_absent, int *lock)
{
    struct stat named, opened;
    *lock = -1;
    if (lstat(path, &named) != 0)
        return if_absent;
    if (!S_ISREG(named.st_mode))
        return true;
    if ((*lock = open_regular_file(NULL, path)) >= 0) {
        if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            return false;
        // Another recorder may have exchanged the file just before we locked it.
        if (fstat(*lock, &opened) != 0 || lstat(path, &named) != 0 || !is_same_file(&opened, &named))
            return false;
    }
    uint64_t written = nanoseconds_of(named.st_mtim);
    return !start_time || written < start_time || written > clock_now(CLOCK_REALTIME);
}

// Fails only if the file system refuses. A name that is in use is left as it is.
static bool set_earlier_aside(const char *path, uint64_t start_time, struct error *error)
{
    AUTO_FREE char *old = format_string("%s.old", path);
    int locks[2] = {-1, -1};
    // An absent file is not renamed, because another recorder's could appear there meanwhile.
    bool may_move = claim(path, start_time, false, &locks[0]) && claim(old, start_time, true, &locks[1]);
    bool done = !may_move || rename(path, old) == 0 || errno == ENOENT ||
                fail(error, "%s: cannot keep the earlier one as %s: %s", path, old, strerror(errno));
    for (size_t i = 0; i < COUNT_OF(locks); i++)
        close_if_open(&locks[i]);
    return done;
}

bool record_output_install(struct record_output *output, const char *path, uint64_t start_time, struct error *error)
{
    output->is_staged = false;
    if (output->is_device)
        return true;
    if (!set_earlier_aside(path, start_time, error))
        return false;
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *name = number == 1 ? copy_string(path) : format_string("%s.%u", path, number);
        if (rename_if_free(output->path, name)) {
            free(output->path);
            output->path = copy_string(name);
            return true;
        }
        if (errno != EEXIST)
            return fail_to_write(error, name);
    }
}

bool record_output_locate(struct record_output *output)
{
    char *path = output->is_device ? copy_string(output->path) : descriptor_path(output->descriptor, output->path);
    if (!path)
        return false;
    free(output->path);
    output->path = path;
    return true;
}

void record_output_close(struct record_output *output)
{
    if (output->is_staged)
        unlink(output->path);
    close_if_open(&output->descriptor);
    free(output->path);
}
