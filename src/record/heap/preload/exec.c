// Stands in for the functions that start programs, and gives each the environment that environment.h chooses.
#include "record/heap/preload/attributes.h"
#include "record/heap/preload/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// clang-format off
#define FOR_EACH_FUNCTION(apply) \
    apply(execve) apply(execv) apply(execvp) apply(execvpe) apply(fexecve) apply(posix_spawn) apply(posix_spawnp) \
    apply(system) apply(popen)
// clang-format on

#define DECLARE(name) __typeof__(name) *(name);
#define LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);

static struct {
    FOR_EACH_FUNCTION(DECLARE)
} next;

__attribute__((constructor)) static void prepare(void)
{
    if (next.execve)
        return;
    int error_number = errno;
    FOR_EACH_FUNCTION(LOOK_UP)
    errno = error_number;
}

// A library's constructor can start a program before ours has run.
#define NEXT(name) (prepare(), next.name)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, AT_FDCWD, path, false);
    return NEXT(execve)(path, arguments, environment);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, AT_FDCWD, name, true);
    return NEXT(execvpe)(name, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    char *const *environment = ENVIRONMENT_FOR(environ, AT_FDCWD, path, false);
    return environment == environ ? NEXT(execv)(path, arguments) : NEXT(execve)(path, arguments, environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
    char *const *environment = ENVIRONMENT_FOR(environ, AT_FDCWD, name, true);
    return environment == environ ? NEXT(execvp)(name, arguments) : NEXT(execvpe)(name, arguments, environment);
}

EXPORTED int fexecve(int file, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, file, "", false);
    return NEXT(fexecve)(file, arguments, environment);
}

// musl lacks it, as glibc did before 2.34.
// NOLINTNEXTLINE(readability-redundant-declaration)
int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags);

EXPORTED int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags)
{
    environment = ENVIRONMENT_FOR(environment, folder, path, false);
    return (int)syscall(SYS_execveat, folder, path, arguments, environment, flags);
}

// The C library's own forms with lists would bypass those with arrays.
enum list_form { EXECL, EXECLP, EXECLE };

static int execute_list(enum list_form form, const char *path, const char *first, va_list rest)
{
    va_list again;
    va_copy(again, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(again, const char *))
        count++;
    va_end(again);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return form == EXECLP ? execvp(path, arguments)
                          : execve(path, arguments, form == EXECLE ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_FORM(name, form)                                                                                   \
    EXPORTED int name(const char *path, const char *first, ...)                                                        \
    {                                                                                                                  \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = execute_list(form, path, first, rest);                                                            \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

DEFINE_LIST_FORM(execl, EXECL)
DEFINE_LIST_FORM(execlp, EXECLP)
DEFINE_LIST_FORM(execle, EXECLE)

#define DEFINE_SPAWN(name, searches)                                                                                   \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                         \
                      const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])         \
    {                                                                                                                  \
        environment = ENVIRONMENT_FOR(environment, AT_FDCWD, path, searches);                                          \
        return NEXT(name)(pid, path, actions, attributes, arguments, environment);                                     \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

// system() and popen() take no environment, so the library leaves the process's own.
static void prepare_shell(void)
{
    if (environment_room((struct program){AT_FDCWD, "/bin/sh", false}, environ))
        for (char **setting = environ; *setting; setting++)
            environment_remove_library(*setting);
}

EXPORTED int system(const char *command)
{
    prepare_shell();
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    prepare_shell();
    return NEXT(popen)(command, mode);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
