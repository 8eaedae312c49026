// Stands in for the functions that start programs. The dynamic linker complains on stderr of a library that it cannot
// preload, so a program that could not load this one gets an environment without it. So does one whose seccomp filter
// forbids our calls.
//
// All here runs between vfork and exec too, and so allocates only on the stack.
#include "record/heap/preload/loadable.h"
#include "record/heap/preload/sampling.h"
#include "record/heap/preload/seccomp.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VARIABLE "LD_PRELOAD="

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

static const char *library; // as LD_PRELOAD names it

__attribute__((constructor)) static void prepare(void)
{
    if (library)
        return;
    int error_number = errno;
    Dl_info module;
    FOR_EACH_FUNCTION(LOOK_UP)
    library = dladdr(&next, &module) ? module.dli_fname : "";
    errno = error_number;
}

// Returns where a NAME=VALUE has this library in the list to preload, or NULL.
static char *find_library(char *setting)
{
    size_t length = strlen(library);
    if (*library != '/' || strncmp(setting, VARIABLE, strlen(VARIABLE)) != 0)
        return NULL;
    for (char *place = setting; (place = strstr(place, library)); place++)
        if (strchr("=: ", place[-1]) && strchr(": ", place[length]))
            return place;
    return NULL;
}

static void remove_library(char *setting)
{
    for (char *place; (place = find_library(setting));) {
        const char *rest = place + strlen(library);
        rest += *rest != 0;
        memmove(place, rest, strlen(rest) + 1);
    }
}

// Returns how many bytes copy_without_library() needs, or 0 if the environment can stay as it is.
static size_t room_for_copy(struct program program, char *const *environment)
{
    prepare();
    size_t count = 0, text = 0;
    for (; environment && environment[count]; count++)
        text += find_library(environment[count]) ? strlen(environment[count]) + 1 : 0;
    if (!text || (seccomp_allows(NEED_SENDER_CALLS | NEED_OTHER_CALLS) && can_load(program, library)))
        return 0;
    return (count + 1) * sizeof *environment + text;
}

static char *const *copy_without_library(char *const *environment, char **copy)
{
    size_t count = 0, kept = 0;
    while (environment[count])
        count++;
    char *text = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        if (!find_library(environment[i])) {
            copy[kept++] = environment[i];
            continue;
        }
        size_t size = strlen(environment[i]) + 1;
        remove_library(memcpy(text, environment[i], size));
        if (strcmp(text, VARIABLE) != 0)
            copy[kept++] = text;
        text += size;
    }
    copy[kept] = NULL;
    return copy;
}

// Gives the environment for a program. A copy lasts until the calling function returns.
#define ENVIRONMENT_FOR(environment, ...)                                                                              \
    ({                                                                                                                 \
        size_t room = room_for_copy((struct program){__VA_ARGS__}, environment);                                       \
        room ? copy_without_library(environment, alloca(room)) : (environment);                                        \
    })

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, AT_FDCWD, path, false);
    return next.execve(path, arguments, environment);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, AT_FDCWD, name, true);
    return next.execvpe(name, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    char *const *environment = ENVIRONMENT_FOR(environ, AT_FDCWD, path, false);
    return environment == environ ? next.execv(path, arguments) : next.execve(path, arguments, environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
    char *const *environment = ENVIRONMENT_FOR(environ, AT_FDCWD, name, true);
    return environment == environ ? next.execvp(name, arguments) : next.execvpe(name, arguments, environment);
}

EXPORTED int fexecve(int file, char *const arguments[], char *const environment[])
{
    environment = ENVIRONMENT_FOR(environment, file, "", false);
    return next.fexecve(file, arguments, environment);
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
        return next.name(pid, path, actions, attributes, arguments, environment);                                      \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

// system() and popen() take no environment, so the library leaves the process's own.
static void prepare_shell(void)
{
    if (room_for_copy((struct program){AT_FDCWD, "/bin/sh", false}, environ))
        for (char **setting = environ; *setting; setting++)
            remove_library(*setting);
}

EXPORTED int system(const char *command)
{
    prepare_shell();
    return next.system(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    prepare_shell();
    return next.popen(command, mode);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
