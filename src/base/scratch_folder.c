#include "base/scratch_folder.h"

#include "base/file.h"

#include <unistd.h>

enum { MOST_SWEEPS = 100 };

void scratch_folder_run_sweeper(const char *path)
{
    bool has_owner_ended = read(SUBPROCESS_LIFELINE, &(char){0}, 1) == 0;
    // The owner's other threads may still be adding files.
    for (unsigned i = 0; has_owner_ended && i < MOST_SWEEPS && access(path, F_OK) == 0; i++)
        remove_tree(path);
}

bool scratch_folder_create(struct scratch_folder *folder, const char *parent)
{
    // The sweeper keeps all signals blocked, since Ctrl-C goes to the whole process group.
    sigset_t before = block_all_signals();
    char *path = format_string("%s/.perflame-XXXXXX", parent);
    *folder = (struct scratch_folder){.path = mkdtemp(path)};
    if (folder->path)
        subprocess_start(&folder->sweeper, (const char *[]){SUBPROCESS_NAME, SWEEPER_JOB, path, NULL}, NULL, 0);
    else
        free(path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return folder->path;
}

void scratch_folder_remove(struct scratch_folder *folder)
{
    if (folder->path)
        remove_tree(folder->path);
    subprocess_finish(&folder->sweeper);
    free(folder->path);
    folder->path = NULL;
}
