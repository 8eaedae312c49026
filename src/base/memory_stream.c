#include "base/memory_stream.h"

static ssize_t append(void *buffer, const char *bytes, size_t size)
{
    put_bytes(buffer, bytes, size);
    return (ssize_t)size;
}

FILE *memory_stream_open(byte_buffer *buffer)
{
    FILE *stream = fopencookie(buffer, "w", (cookie_io_functions_t){.write = append});
    if (!stream)
        out_of_memory();
    return stream;
}
