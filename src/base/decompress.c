#include "base/decompress.h"

#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_CONST
#include <zlib.h>

enum { PIECE_SIZE = 1 << 18, XZ_MEMORY_LIMIT = 256 << 20 };

struct sink {
    bool (*consume)(void *context, struct bytes piece);
    void *context;
    uint8_t *piece;
    bool stopped;
};

enum compression compression_of(struct bytes data)
{
    if (bytes_start_with(data, "\x1f\x8b"))
        return COMPRESSION_GZIP;
    if (bytes_start_with(data, "\x28\xb5\x2f\xfd"))
        return COMPRESSION_ZSTD;
    return bytes_start_with(data, "\3757zXZ") ? COMPRESSION_XZ : COMPRESSION_NONE;
}

size_t zstd_checked(size_t result)
{
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        out_of_memory();
    return result;
}

bool decompress_exactly(enum compression compression, struct bytes data, void *output, size_t size)
{
    if (compression == COMPRESSION_ZSTD)
        return zstd_checked(ZSTD_decompress(output, size, data.data, data.size)) == size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        out_of_memory();
    bool whole =
        libdeflate_zlib_decompress(decompressor, data.data, data.size, output, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return whole;
}

static bool deliver(struct sink *sink, size_t size)
{
    sink->stopped = !sink->consume(sink->context, (struct bytes){sink->piece, size});
    return !sink->stopped;
}

static bool stream_gzip(struct bytes data, struct sink *sink)
{
    z_stream stream = {.next_in = data.data};
    int status = inflateInit2(&stream, 16 + MAX_WBITS);
    while (status == Z_OK) {
        stream.avail_in = (uInt)MIN((size_t)(data.data + data.size - stream.next_in), UINT_MAX);
        stream.next_out = sink->piece;
        stream.avail_out = PIECE_SIZE;
        status = inflate(&stream, Z_NO_FLUSH);
        if (!deliver(sink, PIECE_SIZE - stream.avail_out))
            break;
        if (status == Z_STREAM_END && stream.next_in < data.data + data.size)
            status = inflateReset(&stream); // concatenated files
    }
    if (status == Z_MEM_ERROR)
        out_of_memory();
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static bool stream_zstd(struct bytes data, struct sink *sink)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        out_of_memory();
    ZSTD_inBuffer input = {data.data, data.size, 0};
    ZSTD_outBuffer output;
    size_t pending;
    do {
        output = (ZSTD_outBuffer){sink->piece, PIECE_SIZE, 0};
        pending = zstd_checked(ZSTD_decompressStream(stream, &output, &input));
    } while (!ZSTD_isError(pending) && deliver(sink, output.pos) &&
             (input.pos < input.size || (pending && output.pos == output.size)));
    ZSTD_freeDStream(stream);
    return pending == 0;
}

static bool stream_xz(struct bytes data, struct sink *sink)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, LZMA_CONCATENATED);
    stream.next_in = data.data;
    stream.avail_in = data.size;
    while (status == LZMA_OK) {
        stream.next_out = sink->piece;
        stream.avail_out = PIECE_SIZE;
        status = lzma_code(&stream, LZMA_FINISH);
        if (!deliver(sink, PIECE_SIZE - stream.avail_out))
            break;
    }
    if (status == LZMA_MEM_ERROR)
        out_of_memory();
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

enum stream_end decompress_stream(struct bytes data, bool (*consume)(void *context, struct bytes piece), void *context)
{
    struct sink sink = {.consume = consume, .context = context, .piece = allocate(PIECE_SIZE, 1)};
    enum compression compression = compression_of(data);
    bool whole = compression == COMPRESSION_GZIP   ? stream_gzip(data, &sink)
                 : compression == COMPRESSION_ZSTD ? stream_zstd(data, &sink)
                                                   : stream_xz(data, &sink);
    free(sink.piece);
    return sink.stopped ? STREAM_STOPPED : whole ? STREAM_COMPLETE : STREAM_DAMAGED;
}

struct collection {
    byte_buffer *output;
    size_t most;
};

static bool collect_piece(void *context, struct bytes piece)
{
    const struct collection *collection = context;
    put_bytes(collection->output, piece.data, piece.size);
    return collection->output->count <= collection->most;
}

enum stream_end collect_stream(stream_decoder *decode, struct bytes data, size_t most, byte_buffer *output)
{
    return decode(data, collect_piece, &(struct collection){output, most});
}
