#include "record/heap/preload/environment.h"

#include "record/heap/preload/seccomp.h"

#include <dlfcn.h>
#include <string.h>

#define VARIABLE "LD_PRELOAD="

static const char *library; // as LD_PRELOAD names it

__attribute__((constructor)) static void find_own_name(void)
{
    Dl_info module;
    if (!library)
        library = dladdr(&library, &module) ? module.dli_fname : "";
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

void environment_remove_library(char *setting)
{
    for (char *place; (place = find_library(setting));) {
        const char *rest = place + strlen(library);
        rest += *rest != 0;
        memmove(place, rest, strlen(rest) + 1);
    }
}

size_t environment_room(struct program program, char *const *environment)
{
    find_own_name();
    size_t count = 0, text = 0;
    for (; environment && environment[count]; count++)
        text += find_library(environment[count]) ? strlen(environment[count]) + 1 : 0;
    if (!text || (seccomp_allows(NEED_SENDER_CALLS | NEED_EXEC_CALLS) && can_load(program, library)))
        return 0;
    return (count + 1) * sizeof *environment + text;
}

char *const *environment_copy(char *const *environment, char **copy)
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
        environment_remove_library(memcpy(text, environment[i], size));
        if (strcmp(text, VARIABLE) != 0)
            copy[kept++] = text;
        text += size;
    }
    copy[kept] = NULL;
    return copy;
}
