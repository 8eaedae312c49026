// Text that other systems saved: UTF-16, as PowerShell's > writes it, and lines that end in CR alone.
#pragma once

#include "base/decompress.h"

bool needs_recoding(struct bytes data);

// Hands UTF-8 with LF to `consume` in pieces until that returns false.
enum stream_end recode_stream(struct bytes data, bool (*consume)(void *context, struct bytes piece), void *context);
