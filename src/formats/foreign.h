// Recognises other profilers' files that we do not read, so that they are refused by name, and never misread as text.
#pragma once

#include "base/cursor.h"

struct foreign_format {
    const char *name;   // such as "a callgrind profile"
    const char *remedy; // may be NULL
};

// Judges by the start of the content. Returns NULL if it is no format that we know of.
const struct foreign_format *foreign_format_of(struct bytes content);
