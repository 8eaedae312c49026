// Usage: library_errors INPUT [cancel=N | focus=REGEX | pid=N | FORMAT=PATH]
// Prints libperflame's warnings, and then the code and the message of its error, or "ok". It aborts if the library
// forks.
#include <perflame.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Says yes just once, on the Nth call.
static bool is_cancelled(void *calls_left)
{
    return atomic_fetch_sub((atomic_int *)calls_left, 1) == 1;
}

int main(int count, char **arguments)
{
    pthread_atfork(abort, NULL, NULL);
    char *value = count > 2 ? arguments[2] : "";
    const char *key = count > 2 ? strsep(&value, "=") : "";
    atomic_int calls_left = atoi(value);
    struct perflame_options options = {.size = sizeof options, .cancel_context = &calls_left};
    if (strcmp(key, "cancel") == 0)
        options.is_cancelled = is_cancelled;
    else if (strcmp(key, "focus") == 0)
        options.focus = value;
    else if (strcmp(key, "pid") == 0)
        options.pid = (uint32_t)atoi(value);
    else if (*key)
        options.format = key;
    struct perflame_profile *profile;
    struct perflame_error *error = perflame_load((const char **)&arguments[1], 1, &options, &profile);
    for (size_t i = 0; !error && perflame_warning(profile, i); i++)
        puts(perflame_warning(profile, i));
    if (!error && options.format)
        error = perflame_write(profile, options.format, value);
    if (error)
        printf("%d %s\n", perflame_error_code(error), perflame_error_message(error));
    else
        puts("ok");
    perflame_error_free(error);
    perflame_free(profile);
    return 0;
}
