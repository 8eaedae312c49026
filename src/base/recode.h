// Converts text that other systems saved into UTF-8 with LF: UTF-16 that starts with a byte order mark, as PowerShell's
// > writes it, and lines that end in CR alone.
#pragma once

#include "base/decompress.h"

// Returns whether the data is in one of those two forms.
bool needs_recoding(struct bytes data);

// Converts data for which needs_recoding() is true. Invalid UTF-16 becomes U+FFFD. Where the C library's module for
// UTF-16 cannot be loaded, as in a static build, so do the characters above U+FFFF.
stream_decoder recode_stream;

// Returns the cause and the remedy if the data is text that cannot be converted faithfully, and otherwise NULL. That is
// UTF-16 without a byte order mark, or with characters that need the missing module.
const char *recode_problem(struct bytes data);
