// What the readers share that name code from binaries.
#pragma once

#include "base/text.h"
#include "profile/profile.h"
#include "symbols/search.h"

// Passes on what the search saw. `used` is the file that serves instead of a refused one, or NULL.
void take_search_log(struct profile *profile, struct module *module, struct search_log *log, const char *used);

// For code without a name: "[libc.so.6]", or with the function's start "[libc.so.6+0x271d0]".
void add_unnamed_label(text_buffer *text, const char *module, uint64_t function_start);
