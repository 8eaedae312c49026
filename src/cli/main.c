#include "cli/command.h"

#include "base/text.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

static const struct command *const commands[] = {&run_command,     &record_command, &stat_command,   &flame_command,
                                                 &view_command,    &fold_command,   &report_command, &diff_command,
                                                 &convert_command, &calls_command,  &doctor_command, &collect_command,
                                                 &compat_command,  &push_command,   &labels_command, &expire_command};

_Noreturn static void die(const char *message)
{
    write_all(STDERR_FILENO, message, strlen(message)); // NOLINT(bugprone-signal-handler): it only calls write()
    _exit(EXIT_FAILED);
}

_Noreturn void out_of_memory(void)
{
    die("perflame: error: out of memory. Narrow the profile with --time or --pid, or lower --jobs\n");
}

// Inputs are mapped, so this is how a failed read arrives.
static void on_bus_error(int number)
{
    (void)number;
    die("perflame: error: a file shrank or became unreadable while it was being read. Try again when it is complete\n");
}

static void print_overview(FILE *stream)
{
    fputs("Usage: perflame COMMAND [OPTION…] [INPUT…]\n\nFrom a running program or a perf.data to a true flame "
          "graph.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i])
            fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  perflame run -- ./program                     record it and draw its flame graph\n"
          "  perflame flame perf.data                      draw what perf recorded\n"
          "  perflame report --by module\n"
          "  perflame doctor perf.data\n"
          "\n`perflame COMMAND --help` lists a command's options.\n",
          stream);
}

int main(int count, char **arguments)
{
    signal(SIGBUS, on_bus_error);
    // Giving memory back and faulting it in again stalls every thread, and we are soon done.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_TOP_PAD, 4 << 20);
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *name = arguments[1];
    bool wants_help = equal_strings(name, "help") || equal_strings(name, "--help") || equal_strings(name, "-h");
    if (wants_help && count == 2) {
        print_overview(stdout);
        return EXIT_DONE;
    }
    if (equal_strings(name, "--version")) {
        puts("perflame " PERFLAME_VERSION);
        return EXIT_DONE;
    }
    name = wants_help ? arguments[2] : name;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (commands[i] && equal_strings(name, commands[i]->name))
            return wants_help ? execute_command(commands[i], 2, (char *[]){arguments[2], "--help", NULL})
                              : execute_command(commands[i], count - 1, arguments + 1);
    }
    return usage_error(NULL, "'%s' is not a command", name);
}
