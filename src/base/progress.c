#include "base/progress.h"

#include <poll.h>

bool progress_await_input(const struct progress *progress, int descriptor)
{
    enum { PAUSE_MILLISECONDS = 20 };
    while (!progress_is_cancelled(progress))
        if (!progress->is_cancelled || poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, PAUSE_MILLISECONDS) > 0)
            return true;
    return false;
}
