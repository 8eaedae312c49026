// Groups waits by their lock, with the stacks that waited for it and those that released it. The profile's stacks must
// be those of add_waits_with_locks().
#pragma once

#include "profile/profile.h"

enum lock_role { ROLE_WAITER, ROLE_RELEASER, LOCK_ROLE_COUNT };

// The waits for one lock that have one stack in one role.
struct lock_party {
    // Printable names from the root, with a line feed after each. The first is the thread's, or says that no thread
    // ended the wait.
    const char *frames;
    struct amount waits;
};

struct lock_row {
    const char *name, *process; // printable
    struct amount waits;
    VECTOR(struct lock_party) parties[LOCK_ROLE_COUNT]; // heaviest first
};

struct locks {
    VECTOR(struct lock_row) rows; // heaviest first
    struct string_table strings;
};

// With `is_brief`, a stack ends at the function that the user's own code called. Free the result with locks_free().
void locks_build(struct locks *locks, const struct profile *profile, bool is_brief);
void locks_free(struct locks *locks);
