#include "cli/messages.h"

#include "base/clock.h"
#include "base/text.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

// The state of standard error, which the whole process shares.
static struct {
    bool is_quiet;
    pthread_mutex_t lock;
    uint64_t next_time; // at which the progress line may be drawn again
    bool shows_progress;
} terminal = {.lock = PTHREAD_MUTEX_INITIALIZER};

void set_quiet(bool quiet)
{
    terminal.is_quiet = quiet;
}

void clear_progress(void)
{
    if (terminal.shows_progress)
        fputs("\r\033[K", stderr);
    terminal.shows_progress = false;
}

static void update_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    if (pthread_mutex_trylock(&terminal.lock) != 0)
        return;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (!stage) {
        clear_progress();
    } else if (now >= terminal.next_time) {
        fprintf(stderr, "\r\033[Kperflame: %s…", stage);
        if (total)
            fprintf(stderr, " %.0f%%", 100 * (double)done / (double)total);
        terminal.shows_progress = true;
        terminal.next_time = now + 100 * NANOSECONDS_PER_MILLISECOND;
    }
    pthread_mutex_unlock(&terminal.lock);
}

struct progress terminal_progress(void)
{
    terminal.next_time = clock_now(CLOCK_MONOTONIC) + NANOSECONDS_PER_SECOND;
    return (struct progress){.update = terminal.is_quiet || !isatty(STDERR_FILENO) ? NULL : update_progress};
}

// A URL can land in any message, by way of a mistyped command line.
static void hide_passwords(char *message)
{
    for (char *user = message; (user = strstr(user, "://"));) {
        user += strlen("://");
        char *end = memrchr(user, '@', strcspn(user, " ")),
             *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
        if (colon)
            memmove(colon, end, strlen(end) + 1);
    }
}

PRINTF_LIKE(2, 0) static void print(const char *label, const char *format, va_list arguments)
{
    AUTO_FREE char *message = format_string_list(format, arguments);
    hide_passwords(message_resolve(message, AUDIENCE_CLI));
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, message);
    clear_progress();
    fprintf(stderr, "perflame: %s%s\n", label, printable.items);
}

int print_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print("error: ", format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

void print_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print("warning: ", format, arguments);
    va_end(arguments);
}

void print_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!terminal.is_quiet)
        print("", format, arguments);
    va_end(arguments);
}

void print_notes(struct profile *profile)
{
    enum { MOST_WARNINGS = 10 };
    size_t warnings = 0;
    for_each (note, &profile->notes) {
        if (note->told)
            continue;
        note->told = true;
        if (note->level == NOTE_NOTICE)
            print_notice("%s", profile_text(profile, note->text));
        else if (warnings++ < MOST_WARNINGS)
            print_warning("%s", profile_text(profile, note->text));
    }
    if (warnings > MOST_WARNINGS)
        print_warning("%zu more like these; `perflame doctor INPUT --json` has all modules", warnings - MOST_WARNINGS);
}
