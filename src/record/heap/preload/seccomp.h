// Knows which of this library's system calls the program's seccomp filters forbid. An allowlist has the program's calls
// and not ours, so each filter is run on ours here, before the kernel can kill the program for one.
//
// A filter that any thread has installed counts for the whole process.
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

enum library_need {
    NEED_CLOCK = 1,         // the time, which strict mode denies even without a system call
    NEED_SENDER_CALLS = 2,  // those of sender_send()
    NEED_EXEC_CALLS = 4,    // those before an exec, and at the start of the next program
    NEED_LOCKING_CALLS = 8, // those that take the place of mlockall()
};

// Whether all of these needs can be met without harm to the program.
bool seccomp_allows(unsigned needs);

// These two enclose a call that installs a filter. That may bind all threads at once, so between them no system call is
// allowed. `filter` is one that the kernel has accepted, or NULL.
void seccomp_begin_install(void);
void seccomp_end_install(const struct sock_fprog *filter, bool is_strict);
