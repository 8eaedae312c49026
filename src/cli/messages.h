// Prints errors, warnings, notices and progress on standard error. It escapes unprintable text, and removes passwords
// from URLs.
#pragma once

#include "base/progress.h"
#include "profile/profile.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

// Silences progress and notices.
void set_quiet(bool quiet);

// Each prints one line. print_error() returns EXIT_FAILED.
int print_error(const char *format, ...) PRINTF_LIKE(1, 2);
void print_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void print_notice(const char *format, ...) PRINTF_LIKE(1, 2);

// Prints the profile's notes that have not been printed yet, and marks them.
void print_notes(struct profile *profile);

// Returns callbacks that draw a progress line once a second has passed, if standard error is a terminal.
struct progress terminal_progress(void);

// Erases that line. Call it before other output goes to the terminal.
void clear_progress(void);
