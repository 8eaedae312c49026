#include "base/gzip.h"

#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum { LEVEL = 2, GZIP_WINDOW = 16 + MAX_WBITS, PIECE_SIZE = 1 << 16 };

struct gzip {
    FILE *destination;
    z_stream stream;
    uint8_t piece[PIECE_SIZE];
};

static void compress_input(struct gzip *gzip, int flush)
{
    do {
        gzip->stream.next_out = gzip->piece;
        gzip->stream.avail_out = PIECE_SIZE;
        deflate(&gzip->stream, flush);
        fwrite_unlocked(gzip->piece, 1, PIECE_SIZE - gzip->stream.avail_out, gzip->destination);
    } while (gzip->stream.avail_out == 0);
}

static ssize_t write_gzip(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        gzip->stream.next_in = (const uint8_t *)bytes + done;
        gzip->stream.avail_in = (uInt)MIN(size - done, PIECE_SIZE);
        compress_input(gzip, Z_NO_FLUSH);
    }
    return ferror_unlocked(gzip->destination) ? 0 : (ssize_t)size;
}

static int close_gzip(void *cookie)
{
    struct gzip *gzip = cookie;
    compress_input(gzip, Z_FINISH);
    deflateEnd(&gzip->stream);
    free(gzip);
    return 0;
}

FILE *gzip_open(FILE *destination)
{
    struct gzip *gzip = allocate(1, sizeof *gzip);
    gzip->destination = destination;
    FILE *stream = fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_gzip, .close = close_gzip});
    if (!stream || deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY))
        out_of_memory();
    return stream;
}
