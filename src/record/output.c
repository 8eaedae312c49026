#include "record/output.h"

#include "base/file.h"
#include "base/output_file.h"
#include "symbols/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool record_output_create(struct record_output *output, const char *path, struct error *error)
{
    *output = (struct record_output){.path = path, .descriptor = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode))
        return fail(error, "%s: it is a folder or a pipe. Give -o the name of a file", path);
    if ((output->is_device = exists && S_ISCHR(status.st_mode))) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        output->staging = format_string("%s.XXXXXX", path);
        output->descriptor = mkostemp(output->staging, O_CLOEXEC); // for its owner alone
    }
    return output->descriptor >= 0 || fail_to_write(error, path);
}

bool record_output_install(struct record_output *output, struct error *error)
{
    if (output->is_device)
        return true;
    char *old = format_string("%s.old", output->path);
    bool had_one = rename(output->path, old) == 0;
    bool installed = (had_one || errno == ENOENT) && rename(output->staging, output->path) == 0;
    if (!installed)
        error_set(error, "%s: cannot keep the earlier one as %s: %s. The recording is in %s", output->path, old,
                  strerror(errno), output->staging);
    else
        store_set_aside(output->path);
    free(old);
    free(output->staging);
    output->staging = NULL;
    return installed;
}

void record_output_close(struct record_output *output)
{
    if (output->staging && output->descriptor >= 0)
        unlink(output->staging);
    if (output->descriptor >= 0)
        close(output->descriptor);
    free(output->staging);
}
