#include "cli/browser.h"

#include "cli/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

void open_in_browser(const char *place)
{
    const char *chosen = getenv("BROWSER");
    char *absolute = realpath(place, NULL),
         *command[] = {(char *)(chosen && *chosen ? chosen : "xdg-open"), absolute ? absolute : (char *)place, NULL};
    // It must neither hold our pipes open nor inherit our blocked signals.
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
    if (failure)
        print_warning("cannot start %s: %s. Set BROWSER, or open %s yourself", command[0], strerror(failure), place);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(absolute);
}
