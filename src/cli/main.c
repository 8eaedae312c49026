// The entry point: sets up the process and dispatches to a command, a FlameGraph script or a subprocess's job.
#include "base/scratch_folder.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/compat.h"
#include "cli/faults.h"
#include "formats/ctf/read.h"
#include "record/repeater.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/auxv.h>
#include <unistd.h>

static int print_version(void)
{
    puts("perflame " PERFLAME_VERSION);
#ifdef PERFLAME_STATIC
    puts("This static build lacks Intel PT, CTF as an input, debuginfod, libpfm4's events, --tui, view --firefox and "
         "--db.");
#endif
    return EXIT_DONE;
}

// A shell ends a loop on Ctrl-C only if the command died of SIGINT, so this lets the pending signal in. See
// target_close().
static int pass_on_interrupt(int status)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    if (status == 128 + SIGINT && fflush(stdout) == 0)
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return status;
}

// Otherwise a file that we open would take a closed stream's number and get our messages. Using the stream still fails.
static void hold_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", (stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

// This program is its own subprocess, whatever its name and place.
char *subprocess_program(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return copy_string(access("/proc/self/exe", X_OK) == 0 ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN));
}

_Noreturn static void run_subprocess_job(char **arguments)
{
    if (equal_strings(arguments[0], SWEEPER_JOB))
        scratch_folder_run_sweeper(arguments[1]);
    else if (equal_strings(arguments[0], CTF_READ_JOB))
        ctf_run_conversion(arguments[1], arguments[2]);
    _exit(EXIT_DONE);
}

int main(int count, char **arguments)
{
    // This comes first, so that the repeated command inherits nothing of our set-up.
    if (count > 3 && equal_strings(arguments[1], REPEATER_NAME))
        repeater_run(strtoull(arguments[2], NULL, 10), arguments + 3);
    hold_closed_streams();
    faults_init();
    // Giving memory back and faulting it in again stalls every thread, and we are soon done.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
    if (count > 2 && equal_strings(arguments[0], SUBPROCESS_NAME))
        run_subprocess_job(arguments + 1);
    if (count > 0 && is_script_name(base_name(arguments[0])))
        return run_script(arguments);
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *name = arguments[1];
    if (equal_strings(name, "--version"))
        return print_version();
    if (equal_strings(name, SUBPROCESS_NAME))
        return execute_command(&trial_runner_command, count - 1, arguments + 1);
    const struct command *command =
        find_command(equal_strings(name, "--help") || equal_strings(name, "-h") ? "help" : name);
    return command ? pass_on_interrupt(execute_command(command, count - 1, arguments + 1))
                   : usage_error(NULL, "'%s' is not a command", name);
}
