// A stream that writes to memory. Unlike open_memstream()'s, it never loses bytes silently when memory runs out.
#pragma once

#include "base/byte_buffer.h"

#include <stdio.h>

// Appends what is written to the buffer, which is complete after fclose().
FILE *memory_stream_open(byte_buffer *buffer);
