#include "base/scratch_folder.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_SWEEPS = 100 };

// Where it cannot be started, the folder is of use all the same.
static void start_sweeper(struct scratch_folder *folder)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    folder->lifeline = ends[1];
    folder->sweeper = fork();
    if (folder->sweeper == 0) {
        close(ends[1]);
        // The owner's other threads may still be adding files.
        bool is_told = read(ends[0], &(char){0}, 1) >= 0;
        for (unsigned i = 0; is_told && i < MOST_SWEEPS && access(folder->path, F_OK) == 0; i++)
            remove_tree(folder->path);
        _exit(0);
    }
    close(ends[0]);
}

bool scratch_folder_create(struct scratch_folder *folder, const char *parent)
{
    // The sweeper keeps them blocked, since Ctrl-C goes to the whole process group.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    char *path = format_string("%s/.perflame-XXXXXX", parent);
    *folder = (struct scratch_folder){.path = mkdtemp(path), .lifeline = -1};
    if (folder->path)
        start_sweeper(folder);
    else
        free(path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return folder->path;
}

void scratch_folder_sweep(const struct scratch_folder *folder)
{
    if (folder->sweeper > 0 && write(folder->lifeline, "", 1) == 1)
        TEMP_FAILURE_RETRY(waitpid(folder->sweeper, NULL, 0));
}

void scratch_folder_remove(struct scratch_folder *folder)
{
    if (!folder->path)
        return;
    remove_tree(folder->path);
    // Another child may have inherited the lifeline, so closing it is not enough.
    if (folder->sweeper > 0 && kill(folder->sweeper, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(folder->sweeper, NULL, 0));
    if (folder->lifeline >= 0)
        close(folder->lifeline);
    free(folder->path);
    *folder = (struct scratch_folder){0};
}
