#include "render/web_browser.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Without a display, a launcher fails at once. A browser that works may run for hours, so this waits only a moment.
static bool fails_soon(pid_t browser)
{
    enum { PAUSES = 100, PAUSE_MICROSECONDS = 10000 };
    int status = 0;
    for (int i = 0; i < PAUSES && waitpid(browser, &status, WNOHANG) == 0; i++)
        usleep(PAUSE_MICROSECONDS);
    return status != 0;
}

bool web_browser_open(const char *place, struct error *error)
{
    const char *chosen = getenv("BROWSER");
    char *absolute = realpath(place, NULL),
         *command[] = {(char *)(chosen && *chosen ? chosen : "xdg-open"), absolute ? absolute : (char *)place, NULL};
    // The browser must neither hold our pipes open nor inherit our blocked signals.
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_init(&actions);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    pid_t browser;
    int failure = posix_spawnp(&browser, command[0], &actions, &attributes, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(absolute);
    if (failure)
        return fail(error, "cannot start %s: %s. Set BROWSER, or open %s yourself", command[0], strerror(failure),
                    place);
    return !fails_soon(browser) ||
           fail(error, "%s failed, perhaps for lack of a display. Set BROWSER, or open %s yourself", command[0], place);
}
