// Usage: starter ROOT PROGRAM
// Starts the program in every way that the C library has. Unless ROOT is "/", it changes to that root first. Without
// arguments, it prints LD_PRELOAD.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXEC_WAYS = 10 };

static int execute(int way, char *path, char *name)
{
    char *words[] = {name, NULL};
    switch (way) {
    case 0:
        return execve(path, words, environ);
    case 1:
        return execv(path, words);
    case 2:
        return execvp(name, words);
    case 3:
        return execvpe(name, words, environ);
    case 4:
        return execl(path, name, NULL);
    case 5:
        return execlp(name, name, NULL);
    case 6:
        return execle(path, name, NULL, environ);
    case 7:
        return fexecve(open(path, O_RDONLY), words, environ);
    case 8:
        return (int)syscall(SYS_execve, path, words, environ);
    default:
#ifdef __GLIBC__
        return execveat(AT_FDCWD, path, words, environ, 0);
#else
        return execv(path, words);
#endif
    }
}

int main(int count, char **arguments)
{
    if (count < 3)
        return printf("[%s]\n", getenv("LD_PRELOAD") ?: "") < 0;
    char *path = arguments[2], *name = strrchr(path, '/') + 1, folders[4096];
    snprintf(folders, sizeof folders, "/nowhere::%.*s", (int)(name - path), path);
    if (setenv("PATH", folders, 1) != 0 || (strcmp(arguments[1], "/") != 0 && chroot(arguments[1]) != 0))
        return 1;
    for (int way = 0; way < EXEC_WAYS; way++) {
        if (fork() == 0)
            _exit(execute(way, path, name));
        wait(NULL);
    }
    pid_t pid;
    posix_spawn(&pid, path, NULL, NULL, (char *[]){name, NULL}, environ);
    wait(NULL);
    posix_spawnp(&pid, name, NULL, NULL, (char *[]){name, NULL}, environ);
    wait(NULL);
    return system(path) != 0 || pclose(popen(path, "w")) != 0; // NOLINT(cert-env33-c)
}
