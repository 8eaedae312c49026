// All that goes to standard error: errors, warnings, notices and progress. Text from outside is made printable.
#pragma once

#include "base/progress.h"
#include "profile/profile.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

// Silences progress and notices.
void set_quiet(void);
bool is_quiet(void);

// Returns EXIT_FAILED.
int print_error(const char *format, ...) PRINTF_LIKE(1, 2);
void print_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void print_notice(const char *format, ...) PRINTF_LIKE(1, 2);

// Prints the notes that it has not printed before.
void print_notes(struct profile *profile);

// Shows on a terminal, once a second has passed.
struct progress terminal_progress(void);
void clear_progress(void);
