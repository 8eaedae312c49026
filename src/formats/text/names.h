// Normalises names as other tools leave them: mangled, or half demangled.
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "profile/profile.h"

// Whether our own outputs give this name, such as "CPython 3.12", to the module of a runtime's frames. In `perf script`
// text it is written as "[CPython_3.12]".
static inline bool is_runtime_module_name(const char *name)
{
    static const char *const runtimes[] = {"CPython", "HotSpot", "V8"};
    name += *name == '[';
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (starts_with(name, runtimes[i]) && strchr(" _]", name[strlen(runtimes[i])]))
            return true;
    return false;
}

// Whether our own outputs have a frame of this name in place of code.
static inline bool is_marker_name(const char *name)
{
    return equal_strings(name, TRUNCATED_NAME) || equal_strings(name, NO_STACK_NAME) ||
           equal_strings(name, NOT_SAMPLED_NAME);
}

// Returns the profile's string for some text. It ends at a NUL byte, so that two strings never compare equal.
static inline uint32_t intern_cursor(struct profile *profile, struct cursor text)
{
    return cursor_left(&text)
               ? intern_bytes(&profile->strings, text.next, strnlen((const char *)text.next, cursor_left(&text)))
               : 0;
}

// Whether a name only says where the code lies, like "[unknown]" and "[libc.so.6+0x271d0]".
bool is_placeholder_name(const char *name);

// Replaces the contents of `result` with the name that the same function has when it is read from a binary.
void demangle_printed_name(const char *name, text_buffer *result);
