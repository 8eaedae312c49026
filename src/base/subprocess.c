#include "base/subprocess.h"

#include "base/file.h"
#include "base/text.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((weak)) char *subprocess_program(void)
{
    Dl_info binary;
    AUTO_FREE char *path = dladdr(SUBPROCESS_NAME, &binary) ? realpath(binary.dli_fname, NULL) : NULL,
                   *folder = directory_name(path ? path : "/"), *beside = format_string("%s/perflame", folder);
    struct stat status;
    bool is_beside = stat(beside, &status) == 0 && S_ISREG(status.st_mode);
    return format_string("%s/%s/perflame", folder, is_beside ? "." : PERFLAME_LIBDIR_TO_BINDIR);
}

bool subprocess_start(struct subprocess *process, const char *const *arguments, const int *files, size_t file_count)
{
    assert(file_count <= SUBPROCESS_MOST_FILES);
    *process = (struct subprocess){0};
    int ends[2], copies[1 + SUBPROCESS_MOST_FILES], failure = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    // The copies lie above the numbers that they are moved to, so that no move overwrites a later one's source.
    for (size_t i = 0; i <= file_count; i++) {
        copies[i] = fcntl(i ? files[i - 1] : ends[1], F_DUPFD_CLOEXEC, SUBPROCESS_FIRST_FILE + SUBPROCESS_MOST_FILES);
        if (copies[i] < 0 || posix_spawn_file_actions_adddup2(&actions, copies[i], SUBPROCESS_LIFELINE + (int)i) != 0)
            failure = errno;
    }
    char *program = subprocess_program();
    failure = failure ? failure : posix_spawn(&process->pid, program, &actions, NULL, (char **)arguments, environ);
    free(program);
    posix_spawn_file_actions_destroy(&actions);
    for (size_t i = 0; i <= file_count; i++)
        close(copies[i]);
    close(ends[1]);
    process->lifeline = ends[0];
    if (failure)
        close(ends[0]);
    errno = failure;
    return !failure;
}

void subprocess_finish(struct subprocess *process)
{
    if (!process->pid)
        return;
    // Closing is not enough, for another child of the host may have inherited the lifeline.
    shutdown(process->lifeline, SHUT_WR);
    TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    close(process->lifeline);
    process->pid = 0;
}

sigset_t block_all_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}
