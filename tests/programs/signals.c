// Counts the signals that it receives, and obeys lines of input:
//   count       prints how many signals have arrived
//   stop N      raises signal N, and says when it is resumed
//   anything else is echoed
// It spins between lines, so that a signal is handled at once and a second copy cannot merge with the first.
// Its arguments: own-group leaves the process group; ignore-stop ignores Ctrl-Z; idle blocks and does not spin.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    (void)number;
    caught++;
    (void)!write(STDOUT_FILENO, "caught\n", 7);
}

int main(int count, char **arguments)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGRTMIN};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        signal(numbers[i], catch_signal);
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "own-group") == 0)
        setpgid(0, 0);
    if (strcmp(mode, "ignore-stop") == 0)
        signal(SIGTSTP, SIG_IGN);
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %d %d\n", getpid(), getppid());
    for (char line[80];;) {
        while (strcmp(mode, "idle") != 0 && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
            continue;
        if (!fgets(line, sizeof line, stdin))
            return 7;
        if (strcmp(line, "count\n") == 0)
            printf("%d signals\n", caught);
        else if (strncmp(line, "stop ", 5) == 0 && raise(atoi(line + 5)) == 0)
            puts("resumed");
        else
            printf("read %s", line);
    }
}
