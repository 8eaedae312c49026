// A library that lets the recorder in STOPPED_AT_END go on once its program has cleaned up, and then delays the exit.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((destructor)) static void linger(void)
{
    const char *recorder = getenv("STOPPED_AT_END");
    if (recorder)
        kill(atoi(recorder), SIGCONT);
    usleep(200000);
}
