// Text that other systems saved: UTF-16, as PowerShell's > writes it, and lines that end in CR alone.
#pragma once

#include "base/decompress.h"

bool needs_recoding(struct bytes data);

// Gives UTF-8 with LF.
stream_decoder recode_stream;
