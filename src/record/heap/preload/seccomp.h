// Knows which of this library's system calls a seccomp filter of the program's would punish.
#pragma once

#include <stdbool.h>

enum library_need {
    NEED_CLOCK = 1,        // the time, which strict mode denies even without a system call
    NEED_SENDER_CALLS = 2, // those of sender_send()
    NEED_OTHER_CALLS = 4,  // those for an exec, for the start of the next program, and for mlockall()
};

// Whether all of these needs can be met without harm to the program.
bool seccomp_allows(unsigned needs);
