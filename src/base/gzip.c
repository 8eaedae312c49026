#include "base/gzip.h"

#include "base/byte_buffer.h"
#include "base/parallel.h"

#include <endian.h>
#include <libdeflate.h>

#define ZLIB_CONST
#include <zlib.h>

// Pieces are compressed apart and end on a byte, so they join into one stream. Browsers refuse concatenated files.
enum { LEVEL = 1, MEMORY_LEVEL = 8, PIECE_SIZE = 1 << 19, PIECES = 16, FLUSH_SIZE = 16 };

struct gzip {
    FILE *destination;
    unsigned jobs;
    uint32_t checksum, size;
    byte_buffer input, outputs[PIECES];
};

static void compress_piece(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct gzip *gzip = context;
    size_t start = index * PIECE_SIZE;
    z_stream stream = {.next_in = gzip->input.items + start,
                       .avail_in = (uInt)MIN(gzip->input.count - start, PIECE_SIZE)};
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    byte_buffer *output = &gzip->outputs[index];
    output->count = 0;
    stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in) + FLUSH_SIZE;
    stream.next_out = vector_reserve(output, stream.avail_out);
    deflate(&stream, Z_SYNC_FLUSH);
    output->count = stream.total_out;
    deflateEnd(&stream);
}

static void compress_input(struct gzip *gzip)
{
    size_t count = (gzip->input.count + PIECE_SIZE - 1) / PIECE_SIZE;
    parallel_for(gzip->jobs, count, compress_piece, gzip);
    for (size_t i = 0; i < count; i++)
        fwrite(gzip->outputs[i].items, 1, gzip->outputs[i].count, gzip->destination);
    gzip->input.count = 0;
}

static ssize_t write_gzip(void *cookie, const char *bytes, size_t size)
{
    struct gzip *gzip = cookie;
    gzip->checksum = libdeflate_crc32(gzip->checksum, bytes, size);
    gzip->size += (uint32_t)size;
    for (size_t done = 0; done < size && !ferror(gzip->destination);) {
        size_t room = (size_t)PIECES * PIECE_SIZE - gzip->input.count, taken = MIN(size - done, room);
        put_bytes(&gzip->input, bytes + done, taken);
        done += taken;
        if (taken == room)
            compress_input(gzip);
    }
    return (ssize_t)size;
}

static int close_gzip(void *cookie)
{
    struct gzip *gzip = cookie;
    compress_input(gzip);
    static const uint8_t empty_last_block[] = {3, 0};
    uint32_t trailer[] = {htole32(gzip->checksum), htole32(gzip->size)};
    fwrite(empty_last_block, sizeof empty_last_block, 1, gzip->destination);
    fwrite(trailer, sizeof trailer, 1, gzip->destination);
    vector_free(&gzip->input);
    for (size_t i = 0; i < PIECES; i++)
        vector_free(&gzip->outputs[i]);
    free(gzip);
    return 0;
}

FILE *gzip_open(FILE *destination, unsigned jobs)
{
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3}; // no name or time; from Unix
    fwrite(header, sizeof header, 1, destination);
    struct gzip *gzip = allocate(1, sizeof *gzip);
    *gzip = (struct gzip){.destination = destination, .jobs = jobs};
    FILE *stream = fopencookie(gzip, "w", (cookie_io_functions_t){.write = write_gzip, .close = close_gzip});
    if (!stream)
        out_of_memory();
    return stream;
}
