#include "cli/faults.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/messages.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int fatal_status = EXIT_FAILED;
static atomic_bool is_tolerant, had_shortage;
static struct error first_shortage;
static size_t page_size;

_Noreturn static void die(const char *message)
{
    static atomic_flag is_dying = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_dying))
        pause(); // another thread is ending the program
    write_all(STDERR_FILENO, message, strlen(message));
    _exit(fatal_status);
}

_Noreturn void out_of_memory(void)
{
    die("perflame: error: out of memory. Narrow the profile with --time or --pid, or lower --jobs\n");
}

void file_on_shortage(const char *path, int error_number)
{
    struct error error;
    error_set(&error, "%s: cannot read it: %s", path,
              error_number == ENOMEM ? "out of memory. Raise `ulimit -v`, or lower --jobs"
                                     : "too many open files. Raise `ulimit -n`");
    if (!is_tolerant) {
        text_buffer message = {0};
        text_add(&message, "perflame: error: ");
        text_add_printable(&message, error.message);
        text_add(&message, "\n");
        die(message.items);
    }
    if (!atomic_exchange(&had_shortage, true))
        first_shortage = error;
}

// Files are mapped, so this is how a failed read arrives.
static void on_bus_error(int number, siginfo_t *details, void *context)
{
    (void)number, (void)context;
    int interrupted_errno = errno;
    char *page = (char *)details->si_addr - (uintptr_t)details->si_addr % page_size;
    if (!is_tolerant || details->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        die("perflame: error: a file shrank or became unreadable while it was being read. Try again when it is "
            "complete\n");
    errno = interrupted_errno;
}

void faults_init(void)
{
    page_size = (size_t)getpagesize();
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
}

void faults_set_status(int status)
{
    fatal_status = status;
}

void faults_begin_tolerance(void)
{
    is_tolerant = true;
}

bool faults_end_tolerance(struct error *error)
{
    is_tolerant = false;
    return !atomic_exchange(&had_shortage, false) || fail(error, "%s", first_shortage.message);
}
